use std::time::Duration;

use gcp_types::GoDuration;
use proptest::prelude::*;

#[test]
fn reads_and_writes_what_go_does() {
    let cases = [
        ("0", 0, "0s"),
        ("+90s", 90_000_000_000, "1m30s"),
        ("1h5m2s", 3_902_000_000_000, "1h5m2s"),
        ("1.5h", 5_400_000_000_000, "1h30m0s"),
        (".5s", 500_000_000, "500ms"),
        ("10.s", 10_000_000_000, "10s"),
        ("1500us", 1_500_000, "1.5ms"),
        ("2µs3ns", 2_003, "2.003µs"),
        ("0.9ns", 0, "0s"),
    ];
    for (text, nanoseconds, written) in cases {
        let duration: GoDuration = text.parse().unwrap();
        assert_eq!(duration.get(), Duration::from_nanos(nanoseconds), "{text}");
        assert_eq!(duration.to_string(), written);
    }
}

#[test]
fn a_refusal_names_the_rule() {
    let cases = [
        ("", "numbers with units"),
        ("m", "numbers with units"),
        ("1.2.3s", "numbers with units"),
        ("30", "needs a unit"),
        ("1h30", "needs a unit"),
        ("1d", "the units are"),
        ("5 m", "the units are"),
        ("-1s", "negative"),
        ("99999999999999999999h", "too long"),
        ("999999999999999999999999999999999999999999ns", "too long"),
    ];
    for (text, rule) in cases {
        let message = text.parse::<GoDuration>().unwrap_err().to_string();
        assert!(message.contains(rule), "{message}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn every_duration_survives_its_text(nanoseconds: u64, shift in 0..64u32) {
        let duration = GoDuration::from(Duration::from_nanos(nanoseconds >> shift));
        prop_assert_eq!(duration.to_string().parse(), Ok(duration));
    }
}
