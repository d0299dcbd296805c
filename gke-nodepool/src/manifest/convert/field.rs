//! What a row of the field table says.

/// A field of a `ContainerNodePool`'s `spec`.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub(super) name: &'static str,
    /// The dotted path in a spec's stored form, from the place of the field's parent.
    pub(super) stored: &'static str,
    pub(super) kind: Kind,
    pub(super) need: Need,
    /// Whether `""` is Config Connector's way to leave the field unset.
    pub(super) blank_is_unset: bool,
    /// Whether a newer field has the same place, and is the one that is written.
    pub(super) is_superseded: bool,
    pub(super) about: &'static str,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Text,
    /// One of the API's words. Google adds to them, so these are only proposed.
    Word(&'static [&'static str]),
    /// The same, but a manifest has it in lower case.
    LowerCaseWord(&'static [&'static str]),
    /// The beta API's words for what is now a workload metadata mode.
    NodeMetadata,
    Flag,
    Count,
    /// A count that the API takes as a 64-bit integer, which is a string.
    LongCount,
    Fraction,
    TextList,
    TextMap,
    Object(&'static [Field]),
    /// An object whose limits also say whether it is on.
    Autoscaling(&'static [Field]),
    List(&'static [Field]),
    /// A reference to an object of this kind.
    Link(&'static str, LinkForm),
}

/// How the API wants another resource named.
#[derive(Clone, Copy)]
pub(super) enum LinkForm {
    /// `projects/…`, without a host.
    Path,
    /// The bare name. A resource of another project keeps its path, since the name is another's.
    Name,
    Email,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Optional,
    /// Config Connector requires it and GKE does not: it is always written, but need not be read.
    ByTheCrd,
    Always,
}

pub(super) const fn field(name: &'static str, kind: Kind, about: &'static str) -> Field {
    Field {
        name,
        stored: name,
        kind,
        need: Need::Optional,
        blank_is_unset: false,
        is_superseded: false,
        about,
    }
}

impl Field {
    pub(super) const fn at(self, stored: &'static str) -> Self {
        Self { stored, ..self }
    }

    pub(super) const fn required(self) -> Self {
        Self {
            need: Need::Always,
            ..self
        }
    }

    pub(super) const fn required_by_the_crd(self) -> Self {
        Self {
            need: Need::ByTheCrd,
            ..self
        }
    }

    pub(super) const fn or_blank(self) -> Self {
        Self {
            blank_is_unset: true,
            ..self
        }
    }

    pub(super) const fn superseded_by(self, stored: &'static str) -> Self {
        Self {
            stored,
            is_superseded: true,
            ..self
        }
    }

    /// The fields of this object, or of each item of this list.
    pub(super) fn members(&self) -> &'static [Field] {
        match self.kind {
            Kind::Object(members) | Kind::Autoscaling(members) | Kind::List(members) => members,
            _ => &[],
        }
    }
}
