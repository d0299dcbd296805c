//! What is done with images once they are built: upkeep, rollback, sharing and copying.

mod apply;
mod copy;
mod member;
mod plan;
mod rollback;
mod share;
mod upkeep;

pub use copy::{ImageCopy, ImageCopyBuilder};
pub use plan::{FamilyAction, FamilyChange, FamilyPlan};
pub use rollback::{FamilyRollback, FamilyRollbackBuilder};
pub use share::{ImageShare, ImageShareBuilder, Principal};
pub use upkeep::{FamilyUpkeep, FamilyUpkeepBuilder, Retire};
