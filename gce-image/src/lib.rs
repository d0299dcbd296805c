//! Bake Compute Engine images from Rust, without Packer.
