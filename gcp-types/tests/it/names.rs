use std::fmt::Display;
use std::str::FromStr;

use gcp_types::internal::ResourceLink;
use gcp_types::{
    InvalidValue, KmsKeyName, Location, ProjectId, Region, ResourceName, ServiceAccountEmail, Zone,
};
use proptest::prelude::*;

#[track_caller]
fn accepts<T: FromStr<Err = InvalidValue> + Display>(texts: &[&str]) {
    for text in texts {
        assert_eq!(text.parse::<T>().unwrap().to_string(), *text);
    }
}

#[track_caller]
fn refuses<T: FromStr<Err = InvalidValue>>(cases: &[(&str, &str)]) {
    for (text, rule) in cases {
        let message = text.parse::<T>().err().expect(text).to_string();
        assert!(message.starts_with(&format!("{text:?}")), "{message}");
        assert!(message.contains(rule), "{message}");
    }
}

#[test]
fn projects() {
    accepts::<ProjectId>(&["acme-images", "example.com:acme", "123456789012"]);
    refuses::<ProjectId>(&[
        ("", "empty"),
        ("Acme", "'A'"),
        ("acme/../other", "'/'"),
        ("acme ", "' '"),
        ("..:acme", "domain"),
    ]);
}

#[test]
fn resource_names() {
    accepts::<ResourceName>(&["a", "web-1", &"a".repeat(63)]);
    refuses::<ResourceName>(&[
        ("1web", "start with a letter"),
        ("web-", "end with a hyphen"),
        ("web_1", "'_'"),
        (&"a".repeat(64), "64 characters"),
    ]);
}

#[test]
fn zones_and_regions_are_told_apart() {
    accepts::<Zone>(&[
        "us-central1-a",
        "us-central1-ai1a",
        "u-germany-northeast1-b",
    ]);
    accepts::<Region>(&["us-central1", "europe-west10", "u-germany-northeast1"]);
    refuses::<Zone>(&[
        ("us-central1", "it is a region"),
        ("us-central-a", "us-central1-a"),
    ]);
    refuses::<Region>(&[
        ("us-central1-a", "its region is us-central1"),
        ("us", "us-central1"),
    ]);
    refuses::<Location>(&[("US-CENTRAL1", "a zone such as")]);

    let zonal: Location = "us-central1-ai1a".parse().unwrap();
    assert!(matches!(zonal, Location::Zone(_)));
    assert_eq!(zonal.region(), "us-central1");
    assert!(matches!("us-central1".parse(), Ok(Location::Region(_))));
}

#[test]
fn accounts_and_keys() {
    let key = "projects/acme/locations/global/keyRings/Ring_1/cryptoKeys/disk";
    accepts::<ServiceAccountEmail>(&["123-compute@developer.gserviceaccount.com"]);
    accepts::<KmsKeyName>(&[key, &format!("{key}/cryptoKeyVersions/4")]);
    refuses::<ServiceAccountEmail>(&[("builder", "NAME@"), ("a@b.com/../c", "domain")]);
    refuses::<KmsKeyName>(&[("disk", "keyRings"), (&format!("{key}/"), "keyRings")]);
}

#[test]
fn a_link_reads_the_same_as_url_and_as_path() {
    let path = "projects/acme/zones/us-central1-a/disks/data";
    for start in [
        "",
        "/",
        "https://www.googleapis.com/compute/v1/",
        "//compute.googleapis.com/",
    ] {
        let link: ResourceLink = format!("{start}{path}").parse().unwrap();
        assert_eq!(link.to_string(), path);
        assert_eq!(link.project().unwrap(), "acme");
        assert_eq!(link.zone().unwrap(), "us-central1-a");
        assert_eq!((link.collection(), link.name()), ("disks", "data"));
    }
    accepts::<ResourceLink>(&[
        "projects/debian-cloud/global/images/family/debian-12",
        "regions/us-central1/subnetworks/build",
    ]);
    refuses::<ResourceLink>(&[
        ("data", "expected projects/"),
        ("global/disks/..", "expected projects/"),
        ("global/disks/a?b", "expected projects/"),
        ("zones/us-central1/disks/data", "it is a region"),
    ]);
}

#[test]
fn a_link_takes_a_project_only_if_it_has_none() {
    let project = "acme".parse().unwrap();
    let placed = |text: &str| {
        ResourceLink::from_str(text)
            .unwrap()
            .or_in_project(&project)
    };

    assert_eq!(
        placed("global/networks/n").to_string(),
        "projects/acme/global/networks/n"
    );
    assert_eq!(
        placed("projects/host/global/networks/n").project().unwrap(),
        "host"
    );
}

#[test]
fn a_refusal_shows_only_the_start_of_a_long_value() {
    for (length, end) in [(200, ""), (201, "…"), (1_000_000, "…")] {
        let refusal = "é".repeat(length).parse::<Zone>().unwrap_err().to_string();
        let shown = format!("\"{}{end}\" is not a valid zone", "é".repeat(200));
        assert!(refusal.starts_with(&shown), "{refusal}");
    }
}

#[test]
fn serde_applies_the_same_rules() {
    let zone: Zone = serde_json::from_str(r#""us-central1-a""#).unwrap();
    assert_eq!(serde_json::to_string(&zone).unwrap(), r#""us-central1-a""#);

    let error = serde_json::from_str::<Zone>(r#""mars""#).unwrap_err();
    assert!(error.to_string().contains("not a valid zone"), "{error}");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_parses_is_safe_in_a_url_path(text in "(projects/|zones/|global/|us-east1|-a|\\.\\.|[a-z/:%?#@. é]){0,8}") {
        let is_accepted = text.parse::<ProjectId>().is_ok()
            || text.parse::<Location>().is_ok()
            || text.parse::<ResourceName>().is_ok()
            || text.parse::<ServiceAccountEmail>().is_ok();
        prop_assert!(!(is_accepted && text.contains(['/', '%', '?', '#', ' '])));
        if let Ok(link) = text.parse::<ResourceLink>() {
            prop_assert_eq!(link.to_string().parse(), Ok(link));
        }
    }
}
