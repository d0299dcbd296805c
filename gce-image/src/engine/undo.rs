//! The record of all that a build may have made.

use gcp_types::Labels;

use crate::google::os_login::Import;
use crate::google::{FoundImage, Mutation};
use crate::{Image, Resource, ResourceKind};

/// Each entry is written before its request is sent, so it holds wherever the build is dropped.
#[derive(Debug, Default)]
pub(super) struct UndoLog {
    /// Oldest first.
    pub(super) inserts: Vec<Undo>,
    /// The image, and the disks that the caller wants to keep.
    pub(super) kept: Vec<Resource>,
    /// Set while `force` has, or may have, deleted the old image and there is no new one.
    pub(super) replacement: Option<Replacement>,
    pub(super) login_key: Option<Import>,
    /// Set from the start of the image's test until it has passed.
    pub(super) under_test: Option<Image>,
    /// What that test has made. It is apart so that a fresh start of the test spares the image.
    pub(super) test_vm: Option<Box<UndoLog>>,
    /// The finished image under a temporary name, and the labels that its copy is to have.
    pub(super) staged: Option<(FoundImage, Labels)>,
    is_imaging: bool,
}

#[derive(Debug)]
pub(super) struct Undo {
    pub(super) insert: Mutation,
    /// What the insert makes, in the order in which it can be deleted.
    pub(super) resources: Vec<Resource>,
}

impl Undo {
    pub(super) fn has_made_vm(&self) -> bool {
        self.insert.target().kind() == ResourceKind::Vm && self.insert.has_succeeded()
    }
}

/// All that would be left of a replaced image, and what the new one can be made from.
#[derive(Debug)]
pub(super) enum Replacement {
    Disk {
        vm: Resource,
        disk: Resource,
    },
    /// The new image, under a temporary name.
    Image(Image),
}

impl UndoLog {
    /// Takes an insert and lends it back, so that none can be sent before its undo is logged.
    pub(super) fn register(&mut self, insert: Mutation, makes: Vec<Resource>) -> &mut Undo {
        self.inserts.push_mut(Undo {
            insert,
            resources: makes,
        })
    }

    /// The same for inserts that run side by side, each of which makes only its target.
    pub(super) fn register_all(&mut self, inserts: Vec<Mutation>) -> &mut [Undo] {
        let earlier = self.inserts.len();
        for insert in inserts {
            let target = insert.target().clone();
            self.register(insert, vec![target]);
        }
        self.inserts.split_at_mut(earlier).1
    }

    /// Takes a result of the build out of clean-up's reach.
    pub(super) fn keep(&mut self, kept: &Resource) {
        self.kept.push(kept.clone());
    }

    pub(super) fn begin_imaging(&mut self) {
        self.is_imaging = true;
    }

    pub(super) fn has_begun_imaging(&self) -> bool {
        self.is_imaging
    }
}
