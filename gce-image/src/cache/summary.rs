//! A few characters of each input's digest, in one label. They explain misses and decide no hit.

use std::fmt;

use super::CacheMiss;
use crate::Image;

const WIDTH: usize = 3;
/// What a label's 63 characters leave after three digests, the count and four hyphens.
const ROOM_FOR_STEPS: usize = 45;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Summary {
    source: String,
    settings: String,
    /// Empty for a checkpoint.
    image_options: String,
    count: usize,
    /// The more there are, the less is kept of each, and of the last nothing.
    steps: Vec<String>,
}

/// The first input in which two builds differ. The later it is, the more they share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Difference {
    Source,
    Settings,
    /// Counted from 1.
    Step(usize),
    ImageOptions,
    Other,
}

impl Summary {
    pub(crate) fn new(source: &str, settings: &str, image_options: &str, steps: &[&str]) -> Self {
        let start = |digest: &str, width| digest.chars().take(width).collect();
        let width = step_width(steps.len());
        let kept = steps.iter().take(ROOM_FOR_STEPS);
        Self {
            source: start(source, WIDTH),
            settings: start(settings, WIDTH),
            image_options: start(image_options, WIDTH),
            count: steps.len(),
            steps: kept.map(|step| start(step, width)).collect(),
        }
    }

    pub(super) fn read(text: &str) -> Option<Self> {
        let mut parts = text.splitn(5, '-');
        let (source, settings) = (parts.next()?.to_owned(), parts.next()?.to_owned());
        let image_options = parts.next()?.to_owned();
        let count = parts.next()?.parse().ok()?;
        let steps: Vec<char> = parts.next()?.chars().collect();
        let steps = steps.chunks(step_width(count));
        Some(Self {
            source,
            settings,
            image_options,
            count,
            steps: steps.map(String::from_iter).collect(),
        })
    }

    pub(super) fn step_count(&self) -> usize {
        self.count
    }

    pub(super) fn difference(&self, other: &Self) -> Difference {
        let differ = |(a, b): (&String, &String)| a.chars().zip(b.chars()).any(|(a, b)| a != b);
        let shared = self.count.min(other.count);
        if self.source != other.source {
            Difference::Source
        } else if self.settings != other.settings {
            Difference::Settings
        } else if let Some(index) = self.steps.iter().zip(&other.steps).position(differ) {
            Difference::Step(index + 1)
        } else if self.count != other.count && shared <= ROOM_FOR_STEPS {
            Difference::Step(shared + 1)
        } else if self.image_options != other.image_options {
            Difference::ImageOptions
        } else {
            Difference::Other
        }
    }
}

fn step_width(count: usize) -> usize {
    (ROOM_FOR_STEPS / count.max(1)).clamp(1, WIDTH)
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (source, settings, options) = (&self.source, &self.settings, &self.image_options);
        let (count, steps) = (self.count, self.steps.concat());
        write!(f, "{source}-{settings}-{options}-{count}-{steps}")
    }
}

impl Difference {
    pub(super) fn since(self, image: Image) -> CacheMiss {
        match self {
            Self::Source => CacheMiss::SourceChanged { image },
            Self::Settings => CacheMiss::SettingsChanged { image },
            Self::Step(step) => CacheMiss::StepChanged { image, step },
            Self::ImageOptions => CacheMiss::ImageOptionsChanged { image },
            Self::Other => CacheMiss::OtherChange { image },
        }
    }
}

#[cfg(test)]
mod tests {
    use gcp_types::internal::check_label_value;

    use super::*;

    fn of(steps: &[&str]) -> Summary {
        Summary::new("0123456789", "abcdef0123", "456789", steps)
    }

    #[test]
    fn any_number_of_steps_fits_a_label_and_is_read_back() {
        for count in (0..60).chain([9999]) {
            let summary = of(&vec!["fedcba98"; count]);
            check_label_value(&summary.to_string()).unwrap();
            assert_eq!(Summary::read(&summary.to_string()), Some(summary));
        }
    }

    #[test]
    fn summaries_of_different_widths_compare_by_what_both_keep() {
        let short = of(&["aaaaaa"; 3]);
        assert_eq!(short.difference(&of(&["aaaaaa"; 30])), Difference::Step(4));
        let mut long = ["aaaaaa"; 30];
        long[1] = "bbbbbb";
        assert_eq!(of(&long).difference(&short), Difference::Step(2));
    }

    #[test]
    fn no_step_is_blamed_beyond_those_that_are_kept() {
        let (one, other) = (of(&["aaaa"; 60]), of(&["aaaa"; 61]));
        assert_eq!(one.difference(&other), Difference::Other);
    }
}
