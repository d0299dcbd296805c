//! Run commands and move files on virtual machines over SSH.
