//! Compute Engine makes at most six images of one disk in an hour.

use std::time::Duration;

use tokio::time::Instant;

/// The sixth is left for the build's own image.
const CHECKPOINTS_PER_WINDOW: usize = 5;
/// Google's hour, and a little for the time that a request takes to arrive.
const WINDOW: Duration = Duration::from_secs(61 * 60);

/// When one disk was saved lately.
#[derive(Debug, Default)]
pub(in crate::engine) struct ImagingRate(Vec<Instant>);

impl ImagingRate {
    /// Counts one more checkpoint, if there is room for it.
    pub(super) fn admit(&mut self) -> bool {
        self.0.retain(|saved| saved.elapsed() < WINDOW);
        let has_room = self.0.len() < CHECKPOINTS_PER_WINDOW;
        self.0.extend(has_room.then(Instant::now));
        has_room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_place_is_free_again_an_hour_after_it_was_taken() {
        let mut rate = ImagingRate::default();
        assert!(rate.admit());
        tokio::time::advance(WINDOW / 2).await;
        assert_eq!((0..9).filter(|_| rate.admit()).count(), 4);
        tokio::time::advance(WINDOW / 2).await;
        assert_eq!((0..9).filter(|_| rate.admit()).count(), 1);
    }
}
