//! `docs/packer-options.md` lists the options that the decoders accept, and no others.
//!
//! A decoder accepts what it asks [`Settings`] for, so that is recorded while each one runs.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use gcp_types::Diagnostics;
use serde_json::json;

use super::description::{BUILDER, Block};
use super::host::Host;
use super::steps::{BuildNames, StepSettings};
use super::{Registry, Settings, post, source};

type Names = BTreeSet<String>;

thread_local! {
    /// While recording: each block's type and what was asked of it, a nested one before its parent.
    static ASKED: RefCell<Option<Vec<(String, Names)>>> = const { RefCell::new(None) };
}

pub(super) fn note(kind: &str, asked: &Names) {
    ASKED.with_borrow_mut(|recording| {
        if let Some(all) = recording {
            all.push((kind.to_owned(), asked.clone()));
        }
    });
}

/// The options of each type of block. A table's first column is headed by the types that it is for.
fn documented() -> BTreeMap<String, Names> {
    // Not `include_str!`, since the packaged crate has no manual.
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/packer-options.md");
    let page = std::fs::read_to_string(path).unwrap();
    let first_cell = |line: &str| -> Vec<String> {
        let words = line.split('|').nth(1).unwrap().split('`');
        words.skip(1).step_by(2).map(str::to_owned).collect()
    };
    let mut all = BTreeMap::<_, Names>::new();
    for table in page.split("\n\n").filter(|part| part.starts_with('|')) {
        let mut rows = table.lines().map(first_cell);
        let (kinds, options) = (rows.next().unwrap(), rows.flatten().collect::<Vec<_>>());
        assert!(!kinds.is_empty(), "this names no type of block:\n{table}");
        for kind in kinds {
            let listed = all.entry(kind).or_default();
            for option in &options {
                assert!(listed.insert(option.clone()), "{option} has two rows");
            }
        }
    }
    all
}

struct Comparison {
    documented: BTreeMap<String, Names>,
    /// The types of block that some decoder has read.
    seen: Names,
}

impl Comparison {
    /// The block has the rows of its `kind`, and those of its `family` such as `provisioner`.
    fn check(&mut self, family: &str, kind: &str, decode: impl Fn(&mut Settings<'_>)) {
        let folder = tempfile::tempdir().unwrap();
        let host = Host::new(folder.path().into(), BTreeMap::new(), None);
        let own = self.options_of(&[family, kind]);
        // One option may lead a decoder to ask for others, or into a nested block.
        let given = |name: &String| [json!({ name: true }), json!({ name: [{}] })];
        for settings in own.iter().flat_map(given).chain([json!({})]) {
            let block = Block::of_json(kind, &settings);
            ASKED.set(Some(Vec::new()));
            Settings::read(&block, &host, &mut Diagnostics::new(), &decode);
            let mut read = ASKED.take().unwrap();
            assert_same(kind, &read.pop().unwrap().1, &own);
            for (nested, asked) in read {
                assert_same(&nested, &asked, &self.options_of(&[&nested]));
            }
        }
    }

    fn options_of(&mut self, kinds: &[&str]) -> Names {
        self.seen.extend(kinds.iter().map(|kind| kind.to_string()));
        let tables = kinds.iter().filter_map(|kind| self.documented.get(*kind));
        tables.flatten().cloned().collect()
    }
}

fn assert_same(kind: &str, accepted: &Names, documented: &Names) {
    let (lacking, stray) = (accepted - documented, documented - accepted);
    assert!(lacking.is_empty(), "{kind}: no row has {lacking:?}");
    assert!(stray.is_empty(), "{kind}: {stray:?} is not accepted");
}

#[test]
fn the_manual_has_a_row_for_each_accepted_option_and_no_other() {
    let mut page = Comparison {
        documented: documented(),
        seen: Names::new(),
    };
    let registry = Registry::new();
    let build = BuildNames {
        name: "web".into(),
        builder_type: BUILDER.into(),
    };
    page.check("source", BUILDER, |settings| {
        source::decode(settings, source::Parts::default());
    });
    for (kind, plugin) in &registry.provisioners {
        page.check("provisioner", kind, |settings| {
            StepSettings::read(settings);
            (plugin.make)(settings, &build);
        });
    }
    for (kind, plugin) in &registry.post_processors {
        page.check("post-processor", kind, |settings| {
            post::read_common(settings);
            (plugin.make)(settings, &build);
        });
    }
    for (kind, make) in &registry.data_sources {
        page.check("data", kind, |settings| drop(make(settings)));
    }
    for kind in page.documented.keys() {
        assert!(page.seen.contains(kind), "no block is called {kind}");
    }
}
