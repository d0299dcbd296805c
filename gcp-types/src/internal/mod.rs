//! What the sibling crates share. Not public API: any release may change it.

pub mod home;
mod macros;
mod text;

pub use text::{read_text, shell_quote};

#[cfg(feature = "cloud")]
pub use crate::cloud::{
    call::Call,
    classify::{api_error, classify},
    compute::{ComputeRequest, Page, if_found},
    for_clean_up,
    grpc::{GrpcAnswer, grpc_refusal, send_grpc},
    rest::{post_media, send_json},
    upgrade::{forget_token, upgrade},
};
pub use crate::names::rules::{check_label_key, check_label_value, check_rfc1035};
#[cfg(feature = "wait")]
pub use crate::wait::{
    deadline::Wait,
    events::{EventSender, events, events_keeping},
};
pub use crate::{
    __checked_string as checked_string, __open_enum as open_enum, __text_value as text_value,
};
