//! Resources of one type, by path.

use std::collections::BTreeMap;

use gcp_types::{Error, ErrorKind};

use super::errors::{already_exists, not_found};
use super::scope::last_segment;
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

    /// The `what` that a test means by a name or a path, among those that `counts` admits.
    pub(super) fn only_one(
        &self,
        what: &str,
        wanted: &str,
        counts: impl Fn(&T) -> bool,
    ) -> gcp_types::Result<(&str, &T)> {
        let mut found = self.iter().filter(|(path, resource)| {
            counts(resource) && (*path == wanted || last_segment(path) == wanted)
        });
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (None, _) => {
                let message = format!("there is no {what} named {wanted:?}");
                Err(Error::new(ErrorKind::NotFound, message))
            }
            (Some((path, _)), Some(_)) => {
                let message = format!("several {what}s are named {wanted:?}");
                Err(Error::new(ErrorKind::InvalidInput, message)
                    .with_advice(format!("give a path, such as {path}")))
            }
        }
    }

    /// The resources whose paths are below `parent`.
    pub(super) fn under(&self, parent: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        // '0' is the character after '/'.
        let below = self.0.range(format!("{parent}/")..format!("{parent}0"));
        below.map(|(_, resource)| resource)
    }
}
