//! The names of retired claims, for a wait that begins after the retirement has ended.

use std::collections::{BTreeMap, HashMap};

use crate::fleet::claim::Name;

const MOST_NAMES: usize = 16_384;

#[derive(Default)]
pub(super) struct Retired {
    by_name: HashMap<Name, u64>,
    by_age: BTreeMap<u64, Name>,
    count: u64,
}

impl Retired {
    pub(super) fn add(&mut self, name: &Name) {
        self.remove(name);
        self.count += 1;
        self.by_name.insert(name.clone(), self.count);
        self.by_age.insert(self.count, name.clone());
        if self.by_age.len() > MOST_NAMES
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.by_name.remove(&oldest);
        }
    }

    pub(super) fn remove(&mut self, name: &str) {
        if let Some(age) = self.by_name.remove(name) {
            self.by_age.remove(&age);
        }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_names_are_kept() {
        let mut retired = Retired::default();
        for number in (0..MOST_NAMES).chain([0, MOST_NAMES]) {
            retired.add(&number.to_string().into());
        }
        assert!(retired.has("0") && !retired.has("1") && retired.has("2"));
        assert_eq!(retired.by_name.len(), MOST_NAMES);
        assert_eq!(retired.by_age.len(), MOST_NAMES);
    }
}
