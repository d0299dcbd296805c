use std::time::Duration;

use gcp_types::GoDuration;

/// A duration prints as text that parses back, and its parts add up.
pub fn duration(input: &[u8]) -> bool {
    if let Some((seconds, rest)) = input.split_first_chunk()
        && let Some(nanoseconds) = rest.first_chunk()
    {
        let nanoseconds = u32::from_le_bytes(*nanoseconds) % 1_000_000_000;
        round_trip(Duration::new(u64::from_le_bytes(*seconds), nanoseconds).into());
    }
    let text = String::from_utf8_lossy(input);
    let Ok(parsed) = text.parse::<GoDuration>() else {
        return false;
    };
    round_trip(parsed);
    let parts = text.trim_start_matches('+');
    let twice = parts.repeat(2).parse().ok().map(GoDuration::get);
    if parts != "0" {
        assert_eq!(twice, parsed.get().checked_mul(2), "{text}");
    }
    true
}

fn round_trip(duration: GoDuration) {
    assert_eq!(duration.to_string().parse(), Ok(duration));
}
