use crate::internal::{ResourceLink, Validate};
use crate::{Diagnostics, Input, ResourceName};

/// GPUs of one type, attached to a VM.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Accelerator {
    type_name: Input<ResourceName>,
    count: u32,
}

impl Accelerator {
    /// `count` cards of a type given by name, such as `nvidia-l4`, or by link.
    ///
    /// Only the name is kept of a link, since the cards are always in the VM's zone.
    pub fn new(accelerator_type: impl AsRef<str>, count: u32) -> Self {
        let text = accelerator_type.as_ref();
        let type_name = match text.parse::<ResourceLink>() {
            Ok(link) if link.collection() == "acceleratorTypes" => link.name().into(),
            _ => text.into(),
        };
        Self { type_name, count }
    }

    /// The type's name, if it is valid.
    pub fn type_name(&self) -> Option<&ResourceName> {
        self.type_name.get()
    }

    /// The number of cards.
    pub fn count(&self) -> u32 {
        self.count
    }
}

impl Validate for Accelerator {
    fn validate(&self, problems: &mut Diagnostics) {
        problems.check("type", &self.type_name);
        if self.count == 0 {
            problems.invalid(
                "count",
                "it must be at least 1; for none, leave the accelerator out",
            );
        }
    }
}
