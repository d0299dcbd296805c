//! What the sibling crates share. Not public API: any release may change it.

pub(crate) mod file;
mod format;
pub mod home;
mod macros;
mod text;
mod validate;

pub use file::read_file;
#[cfg(feature = "wait")]
pub use file::read_file_async;
pub use format::FormatVersion;
pub use text::{read_text, shell_quote};
pub use validate::Validate;

#[cfg(feature = "cloud")]
pub use crate::cloud::{
    call::Call,
    classify::{api_error, classify},
    compute::{ComputeRequest, Page, if_found},
    for_clean_up,
    grpc::{GrpcAnswer, grpc_refusal, send_grpc},
    rest::{post_media, read_answer, send_json, start_request, unanswered},
    upgrade::{forget_token, upgrade},
    with_retry_deadline,
};
pub use crate::names::link::ResourceLink;
pub use crate::names::rules::{check_label_key, check_label_value, check_rfc1035};
#[cfg(feature = "wait")]
pub use crate::wait::{
    deadline::Wait,
    events::{EventSender, Events, events, events_keeping},
};
pub use crate::{
    __checked_string as checked_string, __open_enum as open_enum, __text_value as text_value,
};
