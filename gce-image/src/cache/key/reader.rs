//! Reads inputs and their files into a hash. All of it blocks.

use std::fs::{self, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf, is_separator};

use aws_lc_rs::digest::{Context, SHA256};
use gcp_types::Result;
use gcp_types::internal::home;

use super::digest::Fields;
use super::inputs::Entry;
use super::secrets::{Clues, LONGEST_CLUE};
use super::{Digest, Inputs};
use crate::local_file::unreadable;

const CHUNK: u64 = 64 << 10;

pub(super) enum Reading {
    Plain(Digest),
    /// It must not be shown as it is.
    Secret(Digest),
    /// There is a pipe or a device among the files, which would not read the same twice.
    Unrepeatable,
}

pub(super) struct Reader<'a> {
    fields: Fields,
    clues: &'a Clues,
    is_abandoned: &'a dyn Fn() -> bool,
    has_secret: bool,
    is_repeatable: bool,
    /// The real paths of the folders that are being read.
    ancestors: Vec<PathBuf>,
}

impl<'a> Reader<'a> {
    pub(super) fn read(
        inputs: &Inputs,
        clues: &'a Clues,
        is_abandoned: &'a dyn Fn() -> bool,
    ) -> Result<Reading> {
        let mut reader = Self {
            fields: Fields::new("inputs"),
            clues,
            is_abandoned,
            has_secret: false,
            is_repeatable: true,
            ancestors: Vec::new(),
        };
        reader.add_inputs(inputs)?;
        Ok(match (reader.is_repeatable, reader.has_secret) {
            (false, _) => Reading::Unrepeatable,
            (true, true) => Reading::Secret(reader.fields.finish()),
            (true, false) => Reading::Plain(reader.fields.finish()),
        })
    }

    fn add_inputs(&mut self, inputs: &Inputs) -> Result<()> {
        self.add_text(inputs.kind.as_bytes());
        self.add_count(inputs.entries.len());
        for (name, entry) in &inputs.entries {
            self.add_text(name.as_bytes());
            match entry {
                Entry::Bytes(bytes) => {
                    self.fields.add("bytes");
                    self.add_text(bytes);
                }
                Entry::Secret(secret) => {
                    self.fields.add("secret").add(secret.expose());
                    self.has_secret = true;
                }
                Entry::Local(path) => self.add_local(&home::expand(path)?)?,
                Entry::Part(part) => {
                    self.fields.add("part");
                    self.add_inputs(part)?;
                }
            }
        }
        Ok(())
    }

    fn add_text(&mut self, text: &[u8]) {
        self.fields.add(text);
        self.look_for_secrets(text);
    }

    fn add_count(&mut self, count: usize) {
        self.fields.add((count as u64).to_be_bytes());
    }

    fn look_for_secrets(&mut self, text: &[u8]) {
        self.has_secret = self.has_secret || self.clues.are_in(text);
    }

    fn add_local(&mut self, path: &Path) -> Result<()> {
        let failed = |cause| unreadable(path, &cause);
        let metadata = fs::metadata(path).map_err(failed)?;
        let mode = mode_of(&metadata).to_be_bytes();
        if metadata.is_file() {
            self.fields.add("file").add(mode);
            return self.add_content(path).map_err(failed);
        }
        if !metadata.is_dir() {
            self.is_repeatable = false;
            return Ok(());
        }
        match path.to_string_lossy().ends_with(is_separator) {
            true => self.fields.add("contents"),
            false => self.fields.add("folder").add(mode),
        };
        self.add_children(path)
    }

    fn add_children(&mut self, folder: &Path) -> Result<()> {
        let failed = |cause| unreadable(folder, &cause);
        let real_path = fs::canonicalize(folder).map_err(failed)?;
        if self.ancestors.contains(&real_path) {
            let cause = io::Error::other("it links to a folder that holds it");
            return Err(failed(cause));
        }
        let children = fs::read_dir(folder).map_err(failed)?;
        let names = children.map(|child| Ok(child?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>().map_err(failed)?;
        names.sort();

        self.add_count(names.len());
        self.ancestors.push(real_path);
        for name in names {
            self.add_text(name.as_encoded_bytes());
            self.add_local(&folder.join(name))?;
        }
        self.ancestors.pop();
        Ok(())
    }

    fn add_content(&mut self, path: &Path) -> io::Result<()> {
        let mut file = fs::File::open(path)?;
        let mut content = Context::new(&SHA256);
        // It starts with the end of the chunk before, since a secret may lie across the two.
        let mut window = Vec::new();
        while !(self.is_abandoned)() {
            let start = window.len();
            if (&mut file).take(CHUNK).read_to_end(&mut window)? == 0 {
                self.fields.add(content.finish());
                return Ok(());
            }
            content.update(&window[start..]);
            self.look_for_secrets(&window);
            window.drain(..window.len().saturating_sub(LONGEST_CLUE));
        }
        Err(io::ErrorKind::Interrupted.into())
    }
}

/// The permissions that an upload gives.
#[cfg(unix)]
fn mode_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o777
}

#[cfg(not(unix))]
fn mode_of(metadata: &Metadata) -> u32 {
    if metadata.is_dir() { 0o755 } else { 0o644 }
}
