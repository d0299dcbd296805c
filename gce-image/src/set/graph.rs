//! Finds which build starts from which, and all that would keep a set from running.

use std::collections::HashMap;

use gcp_types::{Diagnostics, Input, ResourceName};

use crate::config::Selector;
use crate::{ImageConfig, Resource};

/// One build of a checked set.
pub(super) struct Member {
    pub(super) name: ResourceName,
    pub(super) config: ImageConfig,
    /// The position of the build whose image it starts from.
    pub(super) parent: Option<usize>,
}

type Entry = (Input<ResourceName>, ImageConfig);

/// The result counts only if `problems` has no error.
pub(super) fn link(builds: Vec<Entry>, problems: &mut Diagnostics) -> Option<Vec<Member>> {
    let positions = positions(&builds, problems);
    let parents: Vec<_> = (0..)
        .zip(&builds)
        .map(|(index, (_, config))| {
            let name = parent_name(config)?;
            let parent = positions.get(name).copied();
            let flaw = match parent {
                None => "the set has no build of that name",
                Some(parent) if builds[parent].1.skip_create_image => "it has skip_create_image",
                Some(_) => return parent,
            };
            let message = format!("cannot start from the image of build {name}: {flaw}");
            problems.invalid(&path(index, "source"), message);
            parent
        })
        .collect();
    for cycle in cycles(&parents) {
        let round_trip = cycle.iter().chain(cycle.first());
        let names = round_trip.filter_map(|&index| builds[index].0.get());
        let names: Vec<_> = names.map(ResourceName::as_str).collect();
        let message = format!("the sources form a cycle: {}", names.join(" starts from "));
        problems.invalid(&path(cycle[0], "source"), message);
    }
    check_images(&builds, problems);

    let members = builds.into_iter().zip(parents);
    let members = members.map(|((name, config), parent)| {
        Some(Member {
            name: name.into_result().ok()?,
            config,
            parent,
        })
    });
    members.collect()
}

fn positions<'a>(
    builds: &'a [Entry],
    problems: &mut Diagnostics,
) -> HashMap<&'a ResourceName, usize> {
    let mut positions = HashMap::new();
    for (index, (name, _)) in builds.iter().enumerate() {
        problems.check(&path(index, "name"), name);
        let Some(name) = name.get() else { continue };
        let first = *positions.entry(name).or_insert(index);
        if first != index {
            let message = format!("builds[{first}] is also called {name}");
            problems.invalid(&path(index, "name"), message);
        }
    }
    positions
}

fn parent_name(config: &ImageConfig) -> Option<&ResourceName> {
    let source = &config.source;
    let name = source.name.get();
    name.filter(|_| source.selector == Selector::Build)
}

/// Each cycle once. A build has one parent at most, so one walk from each finds them all.
fn cycles(parents: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut is_seen = vec![false; parents.len()];
    let mut cycles = Vec::new();
    for start in 0..parents.len() {
        let (mut walk, mut next) = (Vec::new(), Some(start));
        while let Some(index) = next.filter(|&index| !is_seen[index]) {
            is_seen[index] = true;
            walk.push(index);
            next = parents[index];
        }
        if let Some(entry) = walk.iter().position(|&index| Some(index) == next) {
            cycles.push(walk.split_off(entry));
        }
    }
    cycles
}

/// Of two builds of one image the later would fail, or with `force` delete the other's result.
fn check_images(builds: &[Entry], problems: &mut Diagnostics) {
    let mut makers = HashMap::new();
    for (index, (_, config)) in builds.iter().enumerate() {
        let name = config.image.name.as_ref().and_then(Input::get);
        let Some(name) = name.filter(|_| !config.skip_create_image) else {
            continue;
        };
        let project = config.image_project();
        let image = Resource::image(project, name);
        let first = *makers.entry(image).or_insert(index);
        if first != index {
            let message = format!("builds[{first}] also makes image {name} in project {project}");
            problems.invalid(&path(index, "image_name"), message);
        }
    }
}

fn path(index: usize, field: &str) -> String {
    format!("builds[{index}].{field}")
}
