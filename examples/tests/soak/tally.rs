//! How often each thing happened, which proves that the soak was no calm run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;

use crate::faults::Effect;

#[derive(Default)]
pub(crate) struct Tally(RefCell<BTreeMap<String, usize>>);

impl Tally {
    pub(crate) fn count(&self, what: impl Into<String>) {
        *self.0.borrow_mut().entry(what.into()).or_default() += 1;
    }

    pub(crate) fn count_strikes(&self, strikes: &[Effect]) {
        for effect in strikes {
            self.count(format!("struck: {effect:?}"));
        }
    }

    #[track_caller]
    pub(crate) fn assert_has(&self, wanted: impl IntoIterator<Item = impl AsRef<str>>) {
        for what in wanted {
            let what = what.as_ref();
            assert!(self.0.borrow().contains_key(what), "never saw {what:?}");
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.0.borrow();
        let mut counts = counts.iter();
        counts.try_for_each(|(what, count)| writeln!(f, "{count:6} {what}"))
    }
}
