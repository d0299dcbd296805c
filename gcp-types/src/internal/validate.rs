//! How the parts of a configuration report their problems.

use crate::{Diagnostics, Input};

/// A part of a configuration that can report its own problems.
#[doc(hidden)]
pub trait Validate {
    /// Adds each problem to `problems`, with a path relative to this part.
    fn validate(&self, problems: &mut Diagnostics);
}

impl<T> Validate for Input<T> {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Err(invalid) = self.as_result() {
            problems.invalid("", invalid);
        }
    }
}

impl<T: Validate> Validate for Option<T> {
    fn validate(&self, problems: &mut Diagnostics) {
        if let Some(value) = self {
            value.validate(problems);
        }
    }
}

impl<T: Validate> Validate for [T] {
    fn validate(&self, problems: &mut Diagnostics) {
        for (index, item) in self.iter().enumerate() {
            problems.check(&format!("[{index}]"), item);
        }
    }
}

impl<T: Validate> Validate for Vec<T> {
    fn validate(&self, problems: &mut Diagnostics) {
        self.as_slice().validate(problems);
    }
}
