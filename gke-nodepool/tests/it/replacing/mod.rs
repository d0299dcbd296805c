//! Replacing a pool from end to end, while processes die and other people interfere.

mod calls;
mod case;
mod kills;
mod later_releases;
mod order;
mod outsiders;
mod plans;
mod second_thoughts;
mod stage;
mod successors;
