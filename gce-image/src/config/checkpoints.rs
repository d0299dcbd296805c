//! Where a build can have a checkpoint.

use gcp_types::Diagnostics;

use super::ExtraDisk;
use crate::Step;

/// Each of `checkpoints` is the number of steps before it.
pub(super) fn check_all(
    checkpoints: &[usize],
    steps: &[Step],
    extra_disks: &[ExtraDisk],
    problems: &mut Diagnostics,
) {
    let Some(&last) = checkpoints.last() else {
        return;
    };
    if !extra_disks.is_empty() {
        let rule = "a checkpoint saves only the boot disk, so the VM can have no extra disk or \
                    local SSD";
        problems.invalid("checkpoint[0]", rule);
    }
    if steps.is_empty() {
        problems.invalid("checkpoint[0]", "a build with no steps has no use for one");
    }
    for (index, pair) in (1..).zip(checkpoints.windows(2)) {
        if pair.first() == pair.last() {
            let rule = "no step lies between it and the checkpoint before";
            problems.invalid(&format!("checkpoint[{index}]"), rule);
        }
    }
    for (index, step) in steps.iter().enumerate().take(last) {
        if step.power_off_timeout().is_some() || step.runs_sysprep() {
            let rule = "a checkpoint boots the guest again, so it must come before a step that \
                        runs sysprep or powers the guest off";
            problems.invalid(&format!("provision[{index}]"), rule);
        }
    }
}
