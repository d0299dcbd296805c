//! Ways in to private parsers, for the repository's fuzz targets. Not public API: any release may
//! change or remove them.

pub use crate::dial::iap::fuzzing::iap_over;
pub use crate::ssh::fuzzing::{scp_download, scp_download_folder};
pub use crate::winrm::fuzzing::{
    ntlm_answer, ntlm_seal_as_server, ntlm_unseal, read_poll, readable_stderr,
};
