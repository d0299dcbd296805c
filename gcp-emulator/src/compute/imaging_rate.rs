//! The limit on how often one disk is imaged.

use std::time::Duration;

use tokio::time::Instant;

use super::State;
use super::operations::Outcome;
use super::rules::text;
use super::scope::path_of;
use super::source::Source;
use crate::server::OperationFailure;

const WINDOW: Duration = Duration::from_secs(60 * 60);
const MOST_IN_WINDOW: usize = 6;

/// When a disk was last imaged.
#[derive(Debug, Default)]
pub(super) struct Imagings(Vec<Instant>);

impl Imagings {
    fn admit(&mut self, now: Instant) -> bool {
        self.0.retain(|time| now.duration_since(*time) < WINDOW);
        let has_room = self.0.len() < MOST_IN_WINDOW;
        self.0.extend(has_room.then_some(now));
        has_room
    }
}

impl State {
    /// Counts an image against its source, if that is a disk, and says how its operation ends.
    pub(super) fn count_imaging(&mut self, source: &Source) -> Outcome {
        let path = path_of(text(&source.json["selfLink"]));
        let Ok(disk) = self.disks.get_mut(path) else {
            return Ok(());
        };
        if disk.imagings.admit(Instant::now()) {
            return Ok(());
        }
        let message = format!(
            "Operation rate exceeded for resource '{path}'. \
             Too frequent operations from the source resource."
        );
        Err(OperationFailure::new(
            "RESOURCE_OPERATION_RATE_EXCEEDED",
            message,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn room_comes_back_after_an_hour_and_refusals_do_not_count() {
        let (mut imagings, start) = (Imagings::default(), Instant::now());
        let mut admit = |minute: u64| imagings.admit(start + Duration::from_secs(minute * 60));
        assert_eq!([0, 1, 2, 3, 4, 5].map(&mut admit), [true; 6]);
        assert_eq!(
            [6, 59, 60, 60, 61].map(admit),
            [false, false, true, false, true]
        );
    }
}
