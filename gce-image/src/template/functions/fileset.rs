//! The search behind `fileset`.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf, is_separator};

use regex::Regex;

use super::files::{clean, unreadable};
use crate::template::fault::Fault;
use crate::template::host::Host;

const MOST_ENTRIES: usize = 100_000;
const LONGEST_PATTERN: usize = 4096;
/// What a look at one entry takes from the template's budget.
const ENTRY_CHARGE: u64 = 256;

/// What stands between two slashes of a pattern.
enum Segment {
    Name(PathBuf),
    Wildcard(Regex),
    /// `**`
    AnyDepth,
}

/// The regular files that match, as paths from `folder`.
pub(super) fn find(host: &Host, folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Fault> {
    let segments = segments(pattern)?;
    // For compiling its wildcards.
    host.spend(pattern.len() as u64 * ENTRY_CHARGE)?;
    let mut found = Vec::new();
    let mut pending = vec![(PathBuf::new(), 0)];
    // Several `**` reach one folder in many ways.
    let mut visited = HashSet::new();
    let mut entries_seen = 0;
    while let Some((path, at)) = pending.pop() {
        host.spend(path.as_os_str().len() as u64)?;
        if !visited.insert((path.clone(), at)) {
            continue;
        }
        let named = clean(&folder.join(&path));
        let full = host.path(&named)?;
        let segment = match segments.get(at) {
            Some(Segment::Name(name)) => {
                pending.push((path.join(name), at + 1));
                continue;
            }
            Some(segment) => segment,
            None => {
                match full.metadata() {
                    Ok(file) if file.is_file() => found.push(clean(&path)),
                    Err(cause) if full.is_symlink() => return Err(unreadable(&named, &cause)),
                    _ => {}
                }
                continue;
            }
        };
        let entries = match full.read_dir() {
            Ok(entries) => entries,
            Err(cause) => match cause.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => continue,
                _ => return Err(unreadable(&named, &cause)),
            },
        };
        if matches!(segment, Segment::AnyDepth) {
            pending.push((path.clone(), at + 1));
        }
        for entry in entries {
            let entry = entry.map_err(|cause| unreadable(&named, &cause))?;
            host.spend(ENTRY_CHARGE)?;
            entries_seen += 1;
            if entries_seen > MOST_ENTRIES {
                let message = format!("the search looks at more than {MOST_ENTRIES} files");
                return Err(Fault::limit(message));
            }
            let name = entry.file_name();
            match segment {
                Segment::Wildcard(wildcard) if wildcard.is_match(&name.to_string_lossy()) => {
                    pending.push((path.join(name), at + 1));
                }
                Segment::AnyDepth if may_lead_deeper(host, &entry, &full) => {
                    pending.push((path.join(name), at));
                }
                _ => {}
            }
        }
    }
    Ok(found)
}

/// A link to a folder above it would list the same files without end. One that leads
/// outside the root is followed to its refusal, whatever is there.
fn may_lead_deeper(host: &Host, entry: &std::fs::DirEntry, parent: &Path) -> bool {
    let leads_up = || match (entry.path().canonicalize(), parent.canonicalize()) {
        (Ok(target), Ok(parent)) => parent.starts_with(target) && host.path(entry.path()).is_ok(),
        _ => false,
    };
    let kind = entry.file_type();
    kind.is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && !leads_up()))
}

fn segments(pattern: &str) -> Result<Vec<Segment>, Fault> {
    if pattern.len() > LONGEST_PATTERN {
        let message = format!("the pattern is longer than {LONGEST_PATTERN} bytes");
        return Err(Fault::limit(message));
    }
    let mut segments = Vec::new();
    for part in clean(pattern.trim_start_matches(is_separator).as_ref()).components() {
        let text = part.as_os_str().to_string_lossy();
        let segment = match part {
            Component::Normal(_) if text == "**" => Segment::AnyDepth,
            Component::Normal(_) if text.contains(['*', '?', '[', '{', '\\']) => {
                let malformed = || Fault::invalid(format!("{text:?} is not a valid pattern"));
                Segment::Wildcard(wildcard(&text).ok_or_else(malformed)?)
            }
            _ => Segment::Name(part.as_os_str().into()),
        };
        match (segments.last_mut(), segment) {
            // One step, however many names. Where `..` leads is checked by itself.
            (Some(Segment::Name(names)), Segment::Name(name)) if !names.ends_with("..") => {
                names.push(name);
            }
            (_, segment) => segments.push(segment),
        }
    }
    if matches!(segments.last(), Some(Segment::AnyDepth)) {
        segments.extend(wildcard("*").map(Segment::Wildcard));
    }
    Ok(segments)
}

/// Unlike in `globset`, `?` is a character and not a byte, and only `^` negates a class.
fn wildcard(text: &str) -> Option<Regex> {
    let literal = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    let mut regex = String::from("(?s)^");
    let (mut in_class, mut open_braces) = (false, 0_usize);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, in_class) {
            ('\\', _) => regex += &literal(characters.next()?),
            ('[', false) => {
                in_class = true;
                regex.push('[');
                regex.extend(characters.next_if_eq(&'^'));
            }
            (']', true) => {
                in_class = false;
                regex.push(']');
            }
            ('-', true) => regex.push('-'),
            ('*', false) => regex += ".*",
            ('?', false) => regex.push('.'),
            ('{', false) => {
                open_braces += 1;
                regex += "(?:";
            }
            (',', false) if open_braces > 0 => regex.push('|'),
            ('}', false) if open_braces > 0 => {
                open_braces -= 1;
                regex.push(')');
            }
            _ => regex += &literal(character),
        }
    }
    Regex::new(&(regex + "$")).ok()
}

#[cfg(test)]
mod tests {
    use crate::template::functions::testing::Folder;

    fn names(folder: &Folder, path: &str, pattern: &str) -> String {
        folder.text(&format!(r#"join(" ", fileset({path:?}, {pattern:?}))"#))
    }

    #[test]
    fn patterns_match_what_they_match_in_packer() {
        let folder = Folder::new();
        for name in [
            ".hid",
            "a.txt",
            "é.txt",
            "{x}",
            "sub/b.txt",
            "sub/c.sh",
            "sub/deep/c.txt",
        ] {
            folder.write(&format!("d/{name}"), "");
        }
        for (path, pattern, expected) in [
            ("d", "*", ".hid a.txt {x} é.txt"),
            ("d", "**/*.txt", "a.txt sub/b.txt sub/deep/c.txt é.txt"),
            ("d", "**.txt", "a.txt é.txt"),
            ("d", "sub/**", "sub/b.txt sub/c.sh sub/deep/c.txt"),
            ("d", "**/**/c.*", "sub/c.sh sub/deep/c.txt"),
            ("d/", "./s*/*.{txt,sh}", "sub/b.txt sub/c.sh"),
            ("d", "a{,b}.txt", "a.txt"),
            ("d", "?.txt", "a.txt é.txt"),
            ("d", "[^a].txt", "é.txt"),
            ("d", "[!a].txt", "a.txt"),
            ("d", "[a-l].tx?", "a.txt"),
            ("d", "[{]x}", "{x}"),
            ("d", "/a.txt", "a.txt"),
            ("d/sub", "../a.*", "../a.txt"),
            ("", "d/a*", "d/a.txt"),
            ("d", "", ""),
            ("d", "a.txt/**", ""),
        ] {
            assert_eq!(names(&folder, path, pattern), expected, "{pattern}");
        }
        for pattern in ["[", "{a", "{sub/b,a}.txt"] {
            folder.assert_refuses(&format!("fileset(\"d\", {pattern:?})"), "valid pattern");
        }
    }

    #[cfg(unix)]
    #[test]
    fn links_are_followed_but_not_in_circles() {
        let folder = Folder::new();
        folder.write("sub/a", "");
        folder.link("twin", "sub");
        folder.link("sub/up", "..");
        assert_eq!(names(&folder, ".", "**"), "sub/a twin/a");
        folder.link("broken", "nothing");
        folder.assert_refuses(r#"fileset(".", "*")"#, "broken: No such file");
    }

    #[cfg(unix)]
    #[test]
    fn a_search_of_too_many_files_is_refused() {
        let folder = Folder::new();
        for number in 0..50 {
            folder.link(&format!("link{number}"), ".");
        }
        folder.assert_refuses(r#"fileset(".", "*/*/*.txt")"#, "more than 100000 files");
    }
}
