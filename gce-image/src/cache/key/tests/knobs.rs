//! Settings with two values each, and what turning one must do to the keys.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::path::PathBuf;

use tempfile::TempDir;

/// Which keys a setting is in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Reach {
    /// The final key, and those after at least this many steps.
    From(usize),
    Image,
    Nothing,
}

/// Gives a recipe its values. Its files are new, so their paths and times never repeat.
pub(super) struct Knobs {
    turned: Vec<bool>,
    reach: Cell<Reach>,
    /// Each knob that has been read, by its place in the recipe.
    pub(super) seen: RefCell<Vec<(&'static Location<'static>, Reach)>>,
    folder: TempDir,
}

impl Knobs {
    pub(super) fn new(turned: &[bool]) -> Self {
        Self {
            turned: turned.to_vec(),
            reach: Cell::new(Reach::From(0)),
            seen: RefCell::default(),
            folder: tempfile::tempdir().unwrap(),
        }
    }

    /// Sets the reach of the inputs that follow.
    pub(super) fn reach(&self, reach: Reach) {
        self.reach.set(reach);
    }

    #[track_caller]
    pub(super) fn input<T>(&self, one: T, other: T) -> T {
        self.pick(self.reach.get(), one, other)
    }

    #[track_caller]
    pub(super) fn flag(&self) -> bool {
        self.input(false, true)
    }

    #[track_caller]
    pub(super) fn maybe<T>(&self, value: T) -> Option<T> {
        self.input(None, Some(value))
    }

    /// A setting that must be in no key.
    #[track_caller]
    pub(super) fn idle<T>(&self, one: T, other: T) -> T {
        self.pick(Reach::Nothing, one, other)
    }

    #[track_caller]
    fn pick<T>(&self, reach: Reach, one: T, other: T) -> T {
        let mut seen = self.seen.borrow_mut();
        let is_turned = self.turned.get(seen.len()) == Some(&true);
        seen.push((Location::caller(), reach));
        if is_turned { other } else { one }
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(super) fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path
    }

    /// A folder with one file.
    pub(super) fn folder(&self, name: &str, text: &str) -> PathBuf {
        self.file(&format!("{name}/main.yml"), text);
        self.path(name)
    }
}
