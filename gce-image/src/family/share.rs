//! Lets others use an image.

use gcp_types::internal::checked_string;
use gcp_types::{Cloud, Diagnostics, Input, InvalidValue, ProjectId, ResourceName, Result};

use crate::Resource;
use crate::google::Compute;

checked_string! {
    /// Someone whom IAM can give a role, such as `user:ada@example.com`, `group:ops@example.com`,
    /// `serviceAccount:ci@acme.iam.gserviceaccount.com` or `domain:example.com`.
    pub struct Principal("principal", check_principal);
}

fn check_principal(text: &str) -> Result<(), &'static str> {
    if text.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err("it must not hold white space");
    }
    let is_address = |id: &str| {
        id.split_once('@')
            .is_some_and(|(name, host)| !name.is_empty() && host.contains('.'))
    };
    match text
        .strip_prefix("deleted:")
        .unwrap_or(text)
        .split_once(':')
    {
        None if matches!(text, "allUsers" | "allAuthenticatedUsers") => Ok(()),
        Some(("serviceAccount", id)) if id.contains(".svc.id.goog[") => Ok(()),
        Some(("user" | "group" | "serviceAccount", id)) if is_address(id) => Ok(()),
        Some(("user" | "group" | "serviceAccount", _)) => {
            Err("an email address must follow the colon")
        }
        Some(("domain", name)) if name.contains('.') && !name.contains('@') => Ok(()),
        Some(("domain", _)) => Err("a domain's name must follow the colon"),
        Some(("principal" | "principalSet", rest)) if rest.starts_with("//") => Ok(()),
        _ => Err(
            "it must start with user:, group:, serviceAccount:, domain:, principal:// or principalSet://",
        ),
    }
}

fn is_role(text: &str) -> bool {
    let parts: Vec<_> = text.split('/').collect();
    matches!(
        parts[..],
        ["roles", _] | ["projects" | "organizations", _, "roles", _]
    ) && !parts.contains(&"")
}

/// Gives principals a role on one image, or takes it from them.
///
/// The rest of the image's IAM policy stays as it is, also if somebody edits it at the same time.
/// Repeating a call, or dropping its future, does no harm.
#[derive(Clone, Debug)]
pub struct ImageShare {
    image: Resource,
    principals: Vec<Principal>,
    role: String,
}

#[bon::bon]
impl ImageShare {
    /// Describes a grant. The project, the image and the principals are required.
    #[builder(finish_fn(doc {
        /// Checks the settings, and reports every problem at once. It makes no network call.
    }))]
    pub fn new(
        /// The project that holds the image.
        #[builder(into)]
        project: Input<ProjectId>,
        /// The image's name.
        #[builder(into)]
        image: Input<ResourceName>,
        /// At least one [`Principal`].
        #[builder(with = |all: impl IntoIterator<Item = impl Into<Input<Principal>>>| all.into_iter().map(Into::into).collect())]
        principals: Vec<Input<Principal>>,
        /// The default, `roles/compute.imageUser`, lets them make disks and images from it.
        #[builder(into, default = "roles/compute.imageUser")]
        role: String,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        let project = problems.take("project", project);
        let image = problems.take("image", image);
        if principals.is_empty() {
            problems.invalid("principals", "name at least one");
        }
        let principals = (principals.into_iter().enumerate())
            .filter_map(|(index, it)| problems.take(&format!("principals[{index}]"), it))
            .collect();
        if !is_role(&role) {
            let rule = "it must be roles/NAME, or a custom role's path";
            problems.invalid("role", InvalidValue::new("role", &role, rule));
        }
        problems.finish(|| {
            Some(Self {
                image: Resource::image(&project?, &image?),
                principals,
                role,
            })
        })
    }
}

impl ImageShare {
    /// Gives the role, with no condition, to those who lack it.
    ///
    /// # Errors
    ///
    /// If the policy cannot be read or set. Then none of them has been added, unless the error's
    /// outcome is unknown.
    pub async fn grant(&self, cloud: &Cloud) -> Result<()> {
        let compute = Compute::new(cloud);
        let granting = compute.edit_holders(&self.image, &self.role, |holders| {
            self.principals
                .iter()
                .for_each(|it| holders.add(it.as_str()));
        });
        granting.await
    }

    /// Takes the role from them, also where a condition limits it. What they hold through the
    /// project or a group stays.
    ///
    /// # Errors
    ///
    /// If the policy cannot be read or set.
    pub async fn revoke(&self, cloud: &Cloud) -> Result<()> {
        let compute = Compute::new(cloud);
        let revoking = compute.edit_holders(&self.image, &self.role, |holders| {
            self.principals
                .iter()
                .for_each(|it| holders.remove(it.as_str()));
        });
        revoking.await
    }
}
