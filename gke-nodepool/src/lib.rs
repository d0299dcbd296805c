//! Read, plan and apply GKE node pools, knowing beforehand what a change does to running nodes.
