//! Compiles regular expressions and searches with them, within the template's budget.

use regex::{Captures, Regex, RegexBuilder};

use super::regex_syntax::rewrite;
use crate::template::fault::Fault;
use crate::template::host::{Host, ITEM};

const LONGEST_PATTERN: usize = 64 << 10;
/// The `regex` crate tells only whether a compiled pattern fits a size, so these are tried in turn.
const SIZES: [usize; 5] = [4 << 10, 32 << 10, 256 << 10, 2 << 20, 10 << 20];
/// A search may hold tables of the compiled size for each group.
const LARGEST_TABLES: usize = 64 << 20;

pub(super) struct Pattern {
    regex: Regex,
    /// Of each group from the first on.
    pub(super) names: Vec<Option<String>>,
    /// The most that a byte of text costs to search.
    price: u64,
    /// How far a search may look beyond the match that it gives.
    reach: usize,
}

impl Pattern {
    pub(super) fn new(source: &str, host: &Host) -> Result<Self, Fault> {
        if source.len() > LONGEST_PATTERN {
            let most = LONGEST_PATTERN >> 10;
            return Err(Fault::limit(format!("the pattern is over {most} KiB long")));
        }
        host.spend(source.len() as u64)?;
        let (rewritten, names) = rewrite(source).map_err(|cause| invalid(&cause))?;
        let (regex, size) = compile(&rewritten, names.len(), host)?;
        Ok(Self {
            regex,
            price: (size / 1024 * (1 + names.len() / 16)) as u64,
            names,
            reach: match source.contains(['*', '+', '{']) {
                true => usize::MAX,
                false => source.len() * size_of::<char>(),
            },
        })
    }

    /// Each search is paid for before it is made.
    pub(super) fn matches<'a>(
        &'a self,
        text: &'a str,
        host: &'a Host,
    ) -> impl Iterator<Item = Result<Captures<'a>, Fault>> {
        let mut all = self.regex.captures_iter(text);
        let mut charge = text.len() as u64 * self.price;
        std::iter::from_fn(move || {
            if let Err(fault) = host.spend(charge) {
                return Some(Err(fault));
            }
            let found = all.next()?;
            // Few patterns do read the rest again for each match, so that is priced far lower.
            let read_again = (text.len() - found.get_match().end()).min(self.reach);
            charge = found.len() as u64 + read_again as u64 * self.price / 256;
            Some(Ok(found))
        })
    }
}

/// With the least of [`SIZES`] that it fits.
fn compile(pattern: &str, groups: usize, host: &Host) -> Result<(Regex, usize), Fault> {
    for size in SIZES {
        let tables = size.saturating_mul(groups);
        if tables > LARGEST_TABLES {
            break;
        }
        host.spend(pattern.len() as u64 * ITEM + (size / 4 + tables / 64) as u64)?;
        match RegexBuilder::new(pattern).size_limit(size).build() {
            Ok(regex) => return Ok((regex, size)),
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(error) => {
                // The lines above the cause quote the rewritten pattern, which the user never saw.
                let report = error.to_string();
                let cause = report.lines().last().unwrap_or_default();
                return Err(invalid(cause.trim_start_matches("error: ")));
            }
        }
    }
    Err(Fault::limit(
        "the pattern is too large; use lower counts or fewer groups",
    ))
}

fn invalid(cause: &str) -> Fault {
    Fault::invalid(format!("invalid regular expression: {cause}"))
}
