//! Makes each Rust sample in the README and under `docs/` a doctest.

#[cfg(doctest)]
mod pages {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/access.md")]
    mod access {}
    #[doc = include_str!("../docs/communicators.md")]
    mod communicators {}
    #[doc = include_str!("../docs/credentials.md")]
    mod credentials {}
    #[doc = include_str!("../docs/emulator.md")]
    mod emulator {}
    #[doc = include_str!("../docs/guests.md")]
    mod guests {}
    #[doc = include_str!("../docs/iap.md")]
    mod iap {}
    #[doc = include_str!("../docs/image-options.md")]
    mod image_options {}
    #[doc = include_str!("../docs/images.md")]
    mod images {}
    #[doc = include_str!("../docs/node-pools.md")]
    mod node_pools {}
    #[doc = include_str!("../docs/node-pool-plans.md")]
    mod node_pool_plans {}
    #[doc = include_str!("../docs/manifests.md")]
    mod manifests {}
    #[doc = include_str!("../docs/node-pool-rollouts.md")]
    mod node_pool_rollouts {}
    #[doc = include_str!("../docs/node-pool-specs.md")]
    mod node_pool_specs {}
    #[doc = include_str!("../docs/os-login.md")]
    mod os_login {}
    #[doc = include_str!("../docs/ssh.md")]
    mod ssh {}
    #[doc = include_str!("../docs/startup-scripts.md")]
    mod startup_scripts {}
    #[doc = include_str!("../docs/steps.md")]
    mod steps {}
    #[doc = include_str!("../docs/sweep.md")]
    mod sweep {}
    #[doc = include_str!("../docs/transfers.md")]
    mod transfers {}
    #[doc = include_str!("../docs/routes.md")]
    mod routes {}
}
