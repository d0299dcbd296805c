mod catalog;
mod disks;
mod images;
mod instances;
mod interop;
mod operations;
mod strictness;
