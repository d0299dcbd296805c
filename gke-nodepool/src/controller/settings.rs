//! The controller's settings, and their checks.

use std::collections::{BTreeMap, BTreeSet};

use gcp_types::{DiagnosticCode, Diagnostics};

use super::names::is_namespace;
use super::watch::Scope;
use super::{Election, Kubernetes};
use crate::Tenant;

/// Keeps the pools of a Kubernetes cluster's `ContainerNodePool` objects as those describe them.
///
/// Any number of replicas may run. The one that holds the [`Election`]'s Lease does the work.
#[derive(Debug)]
pub struct Controller {
    pub(super) kubernetes: Kubernetes,
    pub(super) election: Election,
    pub(super) scopes: Vec<Scope>,
    pub(super) selector: Option<String>,
    pub(super) tenants: Tenants,
}

#[derive(Clone, Debug)]
pub(super) struct Tenants {
    default: Option<Tenant>,
    by_namespace: BTreeMap<String, Tenant>,
}

impl Tenants {
    pub(super) fn of(&self, namespace: &str) -> Option<&Tenant> {
        self.by_namespace.get(namespace).or(self.default.as_ref())
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Tenant> {
        self.by_namespace.values().chain(&self.default)
    }
}

#[bon::bon]
impl Controller {
    #[builder(
        builder_type(name = ControllerBuilder, vis = "pub", doc {
            /// Builds a [`Controller`]. Kubernetes, the election and a tenant are required.
        }),
        start_fn(name = builder, vis = "pub", doc {
            /// Starts a controller for every object in every namespace.
        }),
        finish_fn(name = build, vis = "pub", doc {
            /// Checks the settings. Makes no call.
            ///
            /// # Errors
            ///
            /// Every problem at once, each with the name of its setting.
        }),
    )]
    fn checked(
        #[builder(field)] namespace_tenants: Vec<(String, Tenant)>,
        /// The API server that has the objects and the Lease.
        kubernetes: Kubernetes,
        /// The Lease that the replicas compete for. Each shard needs its own.
        election: Election,
        /// Watches only these namespaces.
        #[builder(with = |names: impl IntoIterator<Item = impl Into<String>>| names.into_iter().map(Into::into).collect())]
        namespaces: Option<BTreeSet<String>>,
        /// Acts only on the objects that match, such as `shard=1`. The syntax is kubectl's.
        #[builder(into)]
        label_selector: Option<String>,
        /// The credentials and allowed projects of each namespace that has
        /// [none of its own](ControllerBuilder::tenant_for). Without it, the objects there are
        /// `Unmanaged`.
        tenant: Option<Tenant>,
    ) -> Result<Self, Diagnostics> {
        let mut problems = Diagnostics::new();
        election.check(&mut problems);
        if namespaces.as_ref().is_some_and(BTreeSet::is_empty) {
            problems.invalid(
                "namespaces",
                "the list is empty; to watch all, do not set it",
            );
        }
        for name in namespaces.iter().flatten() {
            check_namespace("namespaces", name, &mut problems);
        }
        if label_selector
            .as_ref()
            .is_some_and(|text| text.trim().is_empty())
        {
            problems.invalid(
                "label_selector",
                "it is empty; to act on all objects, do not set it",
            );
        }
        if tenant.is_none() && namespace_tenants.is_empty() {
            let message = "no namespace has credentials; set tenant or tenant_for";
            problems.error("tenant", DiagnosticCode::MissingValue, message);
        }
        let mut by_namespace = BTreeMap::new();
        for (name, tenant) in namespace_tenants {
            check_namespace("tenant_for", &name, &mut problems);
            if namespaces
                .as_ref()
                .is_some_and(|watched| !watched.contains(&name))
            {
                problems.invalid(
                    "tenant_for",
                    format!("{name:?} is not among the namespaces"),
                );
            }
            if by_namespace.insert(name.clone(), tenant).is_some() {
                problems.invalid("tenant_for", format!("{name:?} has two tenants"));
            }
        }
        let controller = Self {
            kubernetes,
            election,
            scopes: namespaces.map_or(vec![None], |names| names.into_iter().map(Some).collect()),
            selector: label_selector,
            tenants: Tenants {
                default: tenant,
                by_namespace,
            },
        };
        problems.finish(|| Some(controller))
    }
}

impl<S: controller_builder::State> ControllerBuilder<S> {
    /// The credentials and allowed projects of one namespace.
    pub fn tenant_for(mut self, namespace: impl Into<String>, tenant: Tenant) -> Self {
        self.namespace_tenants.push((namespace.into(), tenant));
        self
    }
}

fn check_namespace(setting: &str, name: &str, problems: &mut Diagnostics) {
    if !is_namespace(name) {
        let rule = "expected up to 63 lower-case letters, digits and hyphens";
        problems.invalid(
            setting,
            format!("{name:?} is not a namespace's name: {rule}"),
        );
    }
}

#[cfg(test)]
pub(super) mod tests {
    use gcp_types::{Cloud, Credentials};

    use super::*;

    pub(in crate::controller) async fn tenant() -> Tenant {
        let cloud = Cloud::builder()
            .endpoint("http://127.0.0.1:1")
            .credentials(Credentials::access_token("token"));
        Tenant::with_any_project(&cloud.build().await.unwrap())
    }

    #[tokio::test]
    async fn every_wrong_setting_is_reported_at_once() {
        let built = Controller::builder()
            .kubernetes(Kubernetes::from_kubeconfig("unread"))
            .election(Election::new("system", "Lease"))
            .namespaces(["red", "a/b"])
            .label_selector(" ")
            .tenant_for("red", tenant().await)
            .tenant_for("red", tenant().await)
            .tenant_for("blue", tenant().await)
            .build();

        let error = built.unwrap_err();
        assert_eq!(error.len(), 5, "{error}");
        for part in [
            "lease_name",
            "a/b",
            "label_selector",
            "two tenants",
            "not among",
        ] {
            assert!(error.to_string().contains(part), "{part}: {error}");
        }
    }

    #[test]
    fn a_controller_needs_a_tenant_and_a_namespace() {
        let built = Controller::builder()
            .kubernetes(Kubernetes::from_kubeconfig("unread"))
            .election(Election::new("system", "lease"))
            .namespaces([""; 0])
            .build();

        let error = built.unwrap_err().to_string();
        assert!(
            error.contains("set tenant") && error.contains("list is empty"),
            "{error}"
        );
    }

    #[tokio::test]
    async fn a_namespaces_own_tenant_comes_before_the_default() {
        let (own, default) = (tenant().await, tenant().await);
        let tenants = Tenants {
            default: Some(default.clone()),
            by_namespace: [("red".to_owned(), own.clone())].into(),
        };
        assert_eq!(tenants.of("red").unwrap().identity(), own.identity());
        assert_eq!(tenants.of("blue").unwrap().identity(), default.identity());
    }
}
