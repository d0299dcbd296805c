//! What the author of an unknown field probably meant.

use super::field::Field;
use super::{EXTRA_FIELDS, PROJECT_ID, table};

/// The similarity from which two names are taken for a slip of the hand.
const CLOSE: f64 = 0.7;

pub(super) struct Advice {
    pub(super) message: String,
    /// The field beside the unknown one that was meant.
    pub(super) meant: Option<&'static str>,
}

/// Advice on `key`, which is none of the `siblings` of the object at `parent`.
pub(super) fn on_unknown(key: &str, parent: &str, siblings: &[Field]) -> Advice {
    let advice = |text: String, meant| Advice {
        message: format!("unknown field; {text}"),
        meant,
    };
    match (parent, key) {
        ("spec", "project" | "projectId" | "projectRef") => {
            return advice(
                format!("the project goes in the annotation {PROJECT_ID}"),
                None,
            );
        }
        ("spec.autoscaling", "enabled") => {
            return advice(
                "a maxNodeCount above 0 turns autoscaling on, and 0 off".into(),
                None,
            );
        }
        _ => {}
    }
    let nearest = best(
        siblings
            .iter()
            .map(|field| (likeness(key, field), field.name)),
    );
    let elsewhere = best(
        all_fields(table::SPEC, "spec")
            .into_iter()
            .map(|(path, field)| {
                // Of two fields with one name, the one nearer to the unknown field wins.
                let shared = path
                    .split('.')
                    .zip(parent.split('.'))
                    .take_while(|(a, b)| a == b)
                    .count();
                (
                    (
                        likeness(key, field),
                        shared,
                        std::cmp::Reverse(path.matches('.').count()),
                    ),
                    path,
                )
            }),
    );
    match (nearest, elsewhere) {
        (Some((here, _)), Some(((there, ..), path)))
            if there >= CLOSE && (here < CLOSE || (there == 1.0 && here < 1.0)) =>
        {
            advice(format!("did you mean {path}?"), None)
        }
        (Some((here, name)), _) if here >= CLOSE => {
            advice(format!("did you mean {name}?"), Some(name))
        }
        (nearest, _) => {
            let name = nearest.map_or("", |(_, name)| name);
            let text = format!(
                "the nearest is {name}. A field that only GKE's API has goes in the annotation {EXTRA_FIELDS}"
            );
            advice(text, None)
        }
    }
}

/// The first of the candidates with the highest score.
fn best<S: PartialOrd, T>(candidates: impl Iterator<Item = (S, T)>) -> Option<(S, T)> {
    candidates.reduce(|best, next| if next.0 > best.0 { next } else { best })
}

/// 1 for the field's name in a manifest, the API or Terraform, and less for what is further off.
fn likeness(key: &str, field: &Field) -> f64 {
    let plain = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let in_the_api = field
        .stored
        .split('.')
        .next()
        .filter(|_| !field.is_superseded);
    let names = [Some(field.name), field.name.strip_suffix("Ref"), in_the_api];
    names
        .into_iter()
        .flatten()
        .map(|name| strsim::normalized_damerau_levenshtein(&plain(key), &plain(name)))
        .fold(0.0, f64::max)
}

fn all_fields(fields: &'static [Field], parent: &str) -> Vec<(String, &'static Field)> {
    let mut all = Vec::new();
    for field in fields {
        let path = format!("{parent}.{}", field.name);
        all.extend(all_fields(field.members(), &path));
        all.push((path, field));
    }
    all
}
