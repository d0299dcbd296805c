//! Go's time layouts and Packer's `strftime`, always in UTC.

use jiff::Timestamp;

/// Each part of Go's reference time with its `strftime` format. A part stands before its prefixes.
const PARTS: &[(&str, &str)] = &[
    ("January", "%B"),
    ("Jan", "%b"),
    ("Monday", "%A"),
    ("Mon", "%a"),
    ("MST", "UTC"),
    ("002", "%j"),
    ("01", "%m"),
    ("02", "%d"),
    ("03", "%I"),
    ("04", "%M"),
    ("05", "%S"),
    ("06", "%y"),
    ("15", "%H"),
    ("1", "%-m"),
    ("2006", "%Y"),
    ("2", "%-d"),
    ("_2006", "_%Y"),
    ("_2", "%e"),
    ("__2", "%_j"),
    ("3", "%-I"),
    ("4", "%-M"),
    ("5", "%-S"),
    ("PM", "%p"),
    ("pm", "%P"),
    ("-070000", "+000000"),
    ("-07:00:00", "+00:00:00"),
    ("-0700", "+0000"),
    ("-07:00", "+00:00"),
    ("-07", "+00"),
    ("Z070000", "Z"),
    ("Z07:00:00", "Z"),
    ("Z0700", "Z"),
    ("Z07:00", "Z"),
    ("Z07", "Z"),
];

/// Writes `time` as `layout` writes `Mon Jan 2 15:04:05 MST 2006`.
pub(crate) fn format_time(time: &Timestamp, layout: &str) -> String {
    let mut written = String::new();
    let mut rest = layout;
    while let Some(first) = rest.chars().next() {
        let (text, after) = part(time, rest)
            .or_else(|| fraction(time, rest))
            .unwrap_or_else(|| (first.into(), &rest[first.len_utf8()..]));
        written += &text;
        rest = after;
    }
    written
}

fn part<'a>(time: &Timestamp, layout: &'a str) -> Option<(String, &'a str)> {
    PARTS.iter().find_map(|(part, format)| {
        let rest = layout.strip_prefix(part)?;
        let begins_word =
            matches!(*part, "Jan" | "Mon") && rest.starts_with(|c: char| c.is_ascii_lowercase());
        (!begins_word).then(|| (time.strftime(format).to_string(), rest))
    })
}

/// `.000` has that many digits, and `.999` drops final zeros.
fn fraction<'a>(time: &Timestamp, layout: &'a str) -> Option<(String, &'a str)> {
    let digits = layout.strip_prefix(['.', ','])?;
    let digit = digits.chars().next().filter(|c| matches!(c, '0' | '9'))?;
    let rest = digits.trim_start_matches(digit);
    if rest.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let nanoseconds = time.subsec_nanosecond().rem_euclid(1_000_000_000);
    let mut text = format!("{}{nanoseconds:09}", &layout[..1]);
    text.truncate(layout.len() - rest.len());
    if digit == '9' {
        let significant = text.trim_end_matches('0').trim_end_matches(['.', ',']);
        text.truncate(significant.len());
    }
    Some((text, rest))
}

/// Packer knows only some of C's conversions, and copies the others.
pub(crate) fn strftime(time: &Timestamp, format: &str) -> String {
    let mut written = String::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        if character != '%' {
            written.push(character);
            continue;
        }
        written += &match characters.next() {
            None | Some('%') => "%".to_owned(),
            Some('Z') => "UTC".to_owned(),
            Some('L') => format_time(time, ".000"),
            Some(known) if "BbmAadHIMSYypz".contains(known) => {
                time.strftime(&format!("%{known}")).to_string()
            }
            Some(other) => format!("%{other}"),
        };
    }
    written
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layouts_are_written_as_go_writes_them() {
        let time: Timestamp = "2024-03-05T17:08:09.12Z".parse().unwrap();
        for (layout, written) in [
            ("2006-01-02T15:04:05Z07:00", "2024-03-05T17:08:09Z"),
            ("20060102150405", "20240305170809"),
            ("Monday January Mon Jan _2", "Tuesday March Tue Mar  5"),
            ("Month Janet é%d", "Month Janet é%d"),
            ("1/2/06 3:4:5 PM 03pm", "3/5/24 5:8:9 PM 05pm"),
            ("002 __2 _2006", "065  65 _2024"),
            ("05.000 05,999 2006.01.02", "09.120 09,12 2024.03.05"),
            ("MST -0700 -07:00", "UTC +0000 +00:00"),
        ] {
            assert_eq!(format_time(&time, layout), written);
        }
        assert_eq!(format_time(&Timestamp::UNIX_EPOCH, "05.999"), "00");
        assert_eq!(strftime(&time, "%Y%m%d %z %c"), "20240305 +0000 %c");
    }
}
