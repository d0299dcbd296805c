//! Bakes an image and manages a node pool.

fn main() {}
