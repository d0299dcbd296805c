//! A parsed value that remembers its lines.

use std::rc::Rc;

use serde_json::Value;

/// What a value is taken to cost in memory, beside its text.
const BYTES_PER_VALUE: usize = 64;

/// Clones share their content, so an alias costs nothing until [`Node::to_value`].
#[derive(Clone)]
pub(in crate::manifest) struct Node {
    /// For a member of a mapping, the line of its key.
    pub(super) line: u64,
    /// Roughly the bytes that it takes with every alias written out.
    pub(super) size: usize,
    pub(super) depth: usize,
    pub(super) content: Rc<Content>,
}

pub(super) enum Content {
    Scalar(Value),
    List(Vec<Node>),
    /// In the order of the keys. A tree would take several times the memory.
    Map(Vec<(String, Node)>),
}

impl Node {
    pub(super) fn new(line: u64, content: Content) -> Self {
        let add = |(size, depth): (usize, usize), (key, child): (usize, &Self)| {
            (size + key + child.size, depth.max(child.depth + 1))
        };
        let (size, depth) = match &content {
            Content::Scalar(value) => (value.as_str().map_or(0, str::len), 0),
            Content::List(items) => items.iter().map(|item| (0, item)).fold((0, 1), add),
            Content::Map(members) => {
                let members = members.iter().map(|(key, member)| (key.len(), member));
                members.fold((0, 1), add)
            }
        };
        Self {
            line,
            size: size + BYTES_PER_VALUE,
            depth,
            content: Rc::new(content),
        }
    }

    pub(in crate::manifest) fn to_value(&self) -> Value {
        match &*self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Self::to_value).collect(),
            Content::Map(members) => members
                .iter()
                .map(|(key, member)| (key.as_str(), member.to_value()))
                .collect(),
        }
    }

    /// The items of the list under `key`.
    pub(in crate::manifest) fn items_of(&self, key: &str) -> Option<&[Self]> {
        match &*self.content {
            Content::Map(members) => member(members, key)?.items(),
            _ => None,
        }
    }

    pub(in crate::manifest) fn items(&self) -> Option<&[Self]> {
        match &*self.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    /// The line of the field at `path`, or of the nearest parent that exists.
    pub(in crate::manifest) fn line_of(&self, path: &str) -> u64 {
        let path = path.trim_start_matches(['.', '[', ']', '"']);
        let next = match &*self.content {
            Content::Scalar(_) => None,
            Content::List(items) => path
                .split_once(']')
                .and_then(|(index, rest)| Some((items.get(index.parse::<usize>().ok()?)?, rest))),
            // A key may hold dots, so the longest one that fits is meant.
            Content::Map(members) => {
                let breaks = path.rmatch_indices(['.', '[', ']', '"']).map(|(at, _)| at);
                std::iter::once(path.len()).chain(breaks).find_map(|end| {
                    let (key, rest) = path.split_at_checked(end)?;
                    Some((member(members, key)?, rest))
                })
            }
        };
        next.map_or(self.line, |(child, rest)| child.line_of(rest))
    }
}

fn member<'a>(members: &'a [(String, Node)], key: &str) -> Option<&'a Node> {
    let place = members.binary_search_by_key(&key, |(key, _)| key).ok()?;
    members.get(place).map(|(_, member)| member)
}
