//! The SOAP faults with which a request fails.

use quick_xml::escape::escape;

/// Windows' `ERROR_INVALID_PARAMETER`, for faults that clients tell apart by their subcode.
const INVALID_PARAMETER: u32 = 87;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Fault {
    code: &'static str,
    subcode: Option<&'static str>,
    /// The `Code` of the `WSManFault`.
    number: u32,
    reason: String,
}

impl Fault {
    /// The request is at fault.
    pub(super) fn sender(subcode: &'static str, reason: impl Into<String>) -> Self {
        Self {
            code: "s:Sender",
            subcode: Some(subcode),
            number: INVALID_PARAMETER,
            reason: reason.into(),
        }
    }

    /// An operation failed with the Windows error `number`.
    pub(super) fn internal(number: u32, reason: impl Into<String>) -> Self {
        Self {
            code: "s:Receiver",
            number,
            ..Self::sender("w:InternalError", reason)
        }
    }

    pub(super) fn schema(reason: impl Into<String>) -> Self {
        Self::sender("w:SchemaValidationError", reason)
    }

    pub(super) fn invalid(reason: impl Into<String>) -> Self {
        Self::sender("w:InvalidParameter", reason)
    }

    pub(super) fn not_understood(header: &str) -> Self {
        Self {
            code: "s:MustUnderstand",
            subcode: None,
            number: INVALID_PARAMETER,
            reason: format!("The header {header} must be understood, and is not."),
        }
    }

    pub(super) fn no_such_shell() -> Self {
        let reason = "The request failed because the shell was not found on the server.";
        Self {
            number: 2_150_858_843,
            ..Self::sender("w:InvalidSelectors", reason)
        }
    }

    pub(super) fn access_denied() -> Self {
        Self {
            number: 5,
            ..Self::sender("w:AccessDenied", "Access is denied.")
        }
    }

    pub(super) fn timed_out() -> Self {
        let reason = "The WS-Management service cannot complete the operation within the time \
                      specified in OperationTimeout.";
        Self {
            subcode: Some("w:TimedOut"),
            ..Self::internal(2_150_858_793, reason)
        }
    }

    pub(super) fn busy() -> Self {
        Self::internal(170, "The requested resource is in use.")
    }

    pub(super) fn pipe_closed() -> Self {
        Self::internal(232, "The pipe is being closed.")
    }

    pub(super) fn aborted() -> Self {
        Self::internal(995, "The I/O operation has been aborted.")
    }

    pub(super) fn to_xml(&self) -> String {
        let Self { code, number, .. } = self;
        let reason = escape(self.reason.as_str());
        let subcode = self
            .subcode
            .map(|subcode| format!("<s:Subcode><s:Value>{subcode}</s:Value></s:Subcode>"))
            .unwrap_or_default();
        format!(
            "<s:Fault><s:Code><s:Value>{code}</s:Value>{subcode}</s:Code>\
             <s:Reason><s:Text xml:lang=\"en-US\">{reason}</s:Text></s:Reason><s:Detail>\
             <f:WSManFault xmlns:f=\"http://schemas.microsoft.com/wbem/wsman/1/wsmanfault\" \
             Code=\"{number}\" Machine=\"localhost\"><f:Message>{reason}</f:Message>\
             </f:WSManFault></s:Detail></s:Fault>"
        )
    }
}
