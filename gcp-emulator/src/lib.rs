//! A local, stateful Compute Engine and GKE for tests, with fault injection and guests that answer SSH.
