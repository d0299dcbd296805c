//! The names, paths and URLs by which a manifest points at other resources.

use super::field::LinkForm;

/// A link in the form that the API wants. What is not a link stays, for the spec to judge.
pub(super) fn shorten<'a>(link: &'a str, form: LinkForm, project: Option<&str>) -> &'a str {
    let path = without_host(link);
    let segments: Vec<&str> = path.split('/').collect();
    match (form, segments.as_slice()) {
        (LinkForm::Email, ["projects", _, "serviceAccounts", email]) => email,
        (LinkForm::Name, ["projects", owner, _, _, .., name]) if Some(*owner) == project => name,
        _ => path,
    }
}

fn without_host(link: &str) -> &str {
    let is_url = link.starts_with("https://") || link.starts_with("//");
    match link.find("/projects/") {
        Some(slash) if is_url => &link[slash + 1..],
        _ => link,
    }
}

/// The project, location and name in a cluster's path.
pub(super) fn cluster_parts(path: &str) -> Option<[&str; 3]> {
    match path.split('/').collect::<Vec<_>>()[..] {
        [
            "projects",
            project,
            "locations" | "zones",
            location,
            "clusters",
            name,
        ] => Some([project, location, name]),
        _ => None,
    }
}
