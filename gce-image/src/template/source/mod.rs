//! The options of Packer's `googlecompute` source, read into an [`ImageConfig`](crate::ImageConfig).

mod cloud;

pub(crate) use cloud::CloudSettings;
