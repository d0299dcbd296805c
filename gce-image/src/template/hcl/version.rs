//! `required_version`, in the constraint language of HashiCorp's go-version.

use std::cmp::Ordering;

use crate::template::fault::Fault;

const SERIES: [u64; 2] = [1, 15];
const MOST_CONSTRAINTS: usize = 100;

struct Constraint<'a> {
    operator: &'a str,
    segments: Vec<u64>,
    is_prerelease: bool,
}

/// Passes if any release of our series would, since patch releases do not change the language.
pub(super) fn check(constraints: &str) -> Result<(), Fault> {
    let parsed: Option<Vec<_>> = constraints.split(',').map(Constraint::parse).collect();
    let Some(parsed) = parsed else {
        let message = format!("expected a constraint such as \">= 1.7\", found {constraints:?}");
        return Err(Fault::invalid(message));
    };
    if parsed.len() > MOST_CONSTRAINTS {
        let message = format!("it has more than {MOST_CONSTRAINTS} constraints");
        return Err(Fault::limit(message));
    }
    let [major, minor] = SERIES;
    let named = parsed.iter().map(|constraint| constraint.segment(2));
    let mut patches = named.flat_map(|patch| [0, patch, patch.saturating_add(1)]);
    if patches.any(|patch| parsed.iter().all(|each| each.allows([major, minor, patch]))) {
        return Ok(());
    }
    Err(Fault::new(
        gcp_types::DiagnosticCode::Unsupported,
        format!("{constraints:?} rules out Packer {major}.{minor}, whose language this is"),
    ))
}

impl<'a> Constraint<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim();
        let mut operators = ["~>", ">=", "<=", "!=", ">", "<", "=", ""].into_iter();
        let (operator, version) = operators.find_map(|op| Some((op, text.strip_prefix(op)?)))?;
        let version = version.trim_start();
        let version = version.strip_prefix('v').unwrap_or(version);
        let version = version.split('+').next()?;
        let numbers = version.split('-').next()?;
        let segments = numbers.split('.').map(|segment| segment.parse().ok());
        Some(Self {
            operator,
            segments: segments.collect::<Option<_>>()?,
            is_prerelease: numbers != version,
        })
    }

    fn segment(&self, index: usize) -> u64 {
        self.segments.get(index).copied().unwrap_or(0)
    }

    fn allows(&self, version: [u64; 3]) -> bool {
        let order = match version.cmp(&[0, 1, 2].map(|index| self.segment(index))) {
            Ordering::Equal if self.is_prerelease => Ordering::Greater,
            order => order,
        };
        match self.operator {
            "~>" => {
                let mut fixed = version
                    .iter()
                    .zip(&self.segments)
                    .take(self.segments.len() - 1);
                order.is_ge() && !self.is_prerelease && fixed.all(|(ours, theirs)| ours == theirs)
            }
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            "<" => order.is_lt(),
            _ => order.is_eq(),
        }
    }
}

#[cfg(test)]
mod tests {
    use gcp_types::DiagnosticCode;

    use super::check;

    #[test]
    fn a_constraint_passes_if_a_release_of_the_series_meets_it() {
        let met = [
            "~> 1",
            "~> 1.7",
            "~>1.15.0",
            ">=1.8.4",
            ">= 1.15.3, < 2.0.0",
            ">= 1.7.0-dev, != 1.8",
            "v1.15.2",
            "> 1.15",
        ];
        for constraint in met {
            assert_eq!(check(constraint), Ok(()), "{constraint}");
        }
        for unmet in [
            "~> 1.7.0",
            "~> 2",
            "< 1.15",
            ">= 1.16",
            "1.9.4",
            "> 1.15.2, < 1.15.3",
        ] {
            let code = check(unmet).map_err(|fault| fault.code);
            assert_eq!(code, Err(DiagnosticCode::Unsupported), "{unmet}");
        }
        for malformed in ["", "latest", "=> 1.7", ">= 1.7 < 2", "1..2"] {
            let code = check(malformed).map_err(|fault| fault.code);
            assert_eq!(code, Err(DiagnosticCode::InvalidValue), "{malformed}");
        }
    }
}
