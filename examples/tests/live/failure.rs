//! The ways in which a check does not pass.

use std::fmt::{self, Display};

use serde_json::Value;

pub(crate) type Checked<T = ()> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// Google did otherwise than assumed.
    Refuted(String),
    /// Google refused a call, or its operation failed.
    Refused(Refusal),
    /// The check did not get as far as an answer.
    Undecided(String),
}

#[derive(Clone, Debug)]
pub(crate) struct Refusal {
    /// 0 for an operation of GKE, which has none.
    pub(crate) status: u64,
    codes: Vec<String>,
    pub(crate) message: String,
}

impl Refusal {
    /// `error` is that field of an answer or of an operation.
    pub(crate) fn new(status: u64, error: &Value) -> Self {
        let first = &error["errors"][0];
        let codes = [&error["status"], &first["reason"], &first["code"]];
        let codes = codes.into_iter().filter_map(Value::as_str);
        let message = error["message"].as_str().or(first["message"].as_str());
        Self {
            status,
            codes: codes.map(str::to_owned).collect(),
            message: message.unwrap_or_default().to_owned(),
        }
    }

    pub(crate) fn is(&self, status: u64, code: &str) -> bool {
        self.status == status && self.has_code(code)
    }

    pub(crate) fn has_code(&self, code: &str) -> bool {
        self.codes.iter().any(|given| given == code)
    }
}

/// What the assumption says.
pub(crate) fn expect(holds: bool, otherwise: impl Display) -> Checked {
    let refuted = || Failure::Refuted(otherwise.to_string());
    holds.then_some(()).ok_or_else(refuted)
}

/// What must be so before the assumption can be judged.
pub(crate) fn need(holds: bool, otherwise: impl Display) -> Checked {
    let undecided = || Failure::Undecided(otherwise.to_string());
    holds.then_some(()).ok_or_else(undecided)
}

/// The call is assumed to be refused, in a way that `fits`. A server error decides nothing.
pub(crate) fn expect_refusal(answer: Checked<Value>, fits: impl Fn(&Refusal) -> bool) -> Checked {
    match answer {
        Ok(_) => expect(false, "the call was accepted"),
        Err(Failure::Refused(refusal)) if refusal.status < 500 => {
            expect(fits(&refusal), format_args!("the refusal is {refusal}"))
        }
        Err(other) => Err(other),
    }
}

/// The call is assumed to be invalid. A refusal that does not name `topic` may have another cause.
pub(crate) fn expect_invalid(answer: Checked<Value>, topic: &str) -> Checked {
    match answer {
        Err(Failure::Refused(refusal))
            if refusal.status == 400 && refusal.message.to_lowercase().contains(topic) =>
        {
            Ok(())
        }
        Err(other) => Err(other),
        Ok(_) => expect(false, format_args!("the {topic} was accepted")),
    }
}

/// The call is assumed to be valid. A lack of quota or permission decides nothing.
pub(crate) fn expect_valid(answer: Checked<Value>) -> Checked<Value> {
    answer.map_err(|failure| match failure {
        Failure::Refused(refusal) if refusal.status == 400 => Failure::Refuted(refusal.to_string()),
        other => other,
    })
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        let causes = std::iter::successors(error.source(), |cause| cause.source());
        Self::Undecided(causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}")))
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let codes = self.codes.join(" ");
        write!(f, "{} {codes}: {}", self.status, self.message)
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refuted(text) | Self::Undecided(text) => f.write_str(text),
            Self::Refused(refusal) => refusal.fmt(f),
        }
    }
}
