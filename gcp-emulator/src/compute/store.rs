//! Resources of one type, by path.

use std::collections::BTreeMap;

use super::errors::{already_exists, not_found};
use crate::server::ApiError;

#[derive(Debug)]
pub(super) struct Store<T>(BTreeMap<String, T>);

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Store<T> {
    pub(super) fn get(&self, path: &str) -> Result<&T, ApiError> {
        self.0.get(path).ok_or_else(|| not_found(path))
    }

    pub(super) fn get_mut(&mut self, path: &str) -> Result<&mut T, ApiError> {
        self.0.get_mut(path).ok_or_else(|| not_found(path))
    }

    pub(super) fn check_free(&self, path: &str) -> Result<(), ApiError> {
        if self.0.contains_key(path) {
            return Err(already_exists(path));
        }
        Ok(())
    }

    pub(super) fn insert(&mut self, path: &str, resource: T) {
        self.0.insert(path.to_owned(), resource);
    }

    pub(super) fn remove(&mut self, path: &str) {
        self.0.remove(path);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.0
            .iter()
            .map(|(path, resource)| (path.as_str(), resource))
    }

    /// The resources whose paths are below `parent`.
    pub(super) fn under(&self, parent: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        // '0' is the character after '/'.
        let below = self.0.range(format!("{parent}/")..format!("{parent}0"));
        below.map(|(_, resource)| resource)
    }
}
