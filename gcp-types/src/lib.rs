//! Validated Google Cloud names, diagnostics, credentials and retries, shared by gce-image, gke-nodepool and gcp-comm.
