//! Regions and zones. Only their form is checked, since Google adds new ones.

use std::fmt;
use std::str::FromStr;

use super::rules::check_rfc1035;
use crate::internal::{checked_string, text_value};
use crate::{Input, InvalidValue};

checked_string! {
    /// A region, such as `us-central1`.
    pub struct Region("region", check_region);
}

checked_string! {
    /// A zone, such as `us-central1-a`.
    pub struct Zone("zone", check_zone);
}

impl Zone {
    /// The region that holds this zone.
    pub fn region(&self) -> Region {
        Region(region_of(&self.0).unwrap_or(&self.0).to_owned())
    }
}

fn is_region(text: &str) -> bool {
    let Some((area, name)) = text.rsplit_once('-') else {
        return false;
    };
    check_rfc1035(text, 63).is_ok()
        && !area.contains(|c: char| c.is_ascii_digit())
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.ends_with(|c: char| c.is_ascii_digit())
}

// The last part is usually one letter, but AI zones have more: `us-central1-ai1a`.
fn region_of(zone: &str) -> Option<&str> {
    let (region, _) = zone.rsplit_once('-')?;
    let ends_with_letter = zone.ends_with(|c: char| c.is_ascii_lowercase());
    (is_region(region) && ends_with_letter && check_rfc1035(zone, 63).is_ok()).then_some(region)
}

fn check_region(text: &str) -> Result<(), String> {
    match region_of(text) {
        Some(region) => Err(format!("it is a zone; its region is {region}")),
        None if is_region(text) => Ok(()),
        None => Err("expected a name such as us-central1".into()),
    }
}

fn check_zone(text: &str) -> Result<(), String> {
    match region_of(text) {
        Some(_) => Ok(()),
        None if is_region(text) => Err(format!("it is a region; name a zone such as {text}-b")),
        None => Err("expected a name such as us-central1-a".into()),
    }
}

/// Where a GKE cluster is: in one zone, or across a region.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Location {
    /// One zone.
    Zone(Zone),
    /// A whole region.
    Region(Region),
}

impl Location {
    /// The zone's or the region's name.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Zone(zone) => zone.as_str(),
            Self::Region(region) => region.as_str(),
        }
    }

    /// The region itself, or the one that holds the zone.
    pub fn region(&self) -> Region {
        match self {
            Self::Zone(zone) => zone.region(),
            Self::Region(region) => region.clone(),
        }
    }
}

impl FromStr for Location {
    type Err = InvalidValue;

    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        let rule = "expected a zone such as us-central1-a or a region such as us-central1";
        text.parse()
            .map(Self::Zone)
            .or_else(|_| text.parse().map(Self::Region))
            .map_err(|_| InvalidValue::new("location", text, rule))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

text_value!(Location);

impl From<Zone> for Location {
    fn from(zone: Zone) -> Self {
        Self::Zone(zone)
    }
}

impl From<Region> for Location {
    fn from(region: Region) -> Self {
        Self::Region(region)
    }
}

impl From<Zone> for Input<Location> {
    fn from(zone: Zone) -> Self {
        Location::Zone(zone).into()
    }
}

impl From<Region> for Input<Location> {
    fn from(region: Region) -> Self {
        Location::Region(region).into()
    }
}
