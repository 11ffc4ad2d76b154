//! Who may edit a tree, and which edits leave it sound.
//!
//! Whoever may `divide` a node may edit all below it, and not the node itself. A selector reaches the namespaces of the
//! nearest ancestor that has one, so setting one takes the right at or above that ancestor.

use crate::Name;
use crate::limits::tree::{Forest, Node, TreeFault};
use std::mem::discriminant;

/// The RBAC verb.
pub const DIVIDE: &str = "divide";

/// The right to divide any one of these nodes. With none, only the right to divide all will do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mandate {
    pub nodes: Vec<Name>,
    /// It is needed for a selector.
    pub selects: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadEdit {
    #[error("SharedQuota {0} would be unsound: {1}")]
    Unsound(Name, TreeFault),
    #[error("it has children, which must be deleted or moved first: {0}")]
    HasChildren(String),
}

fn ancestors<'a>(forest: &'a Forest, name: &Name) -> impl Iterator<Item = &'a Node> + use<'a> {
    forest.path(name).skip(1)
}

/// What editing a node, or a grant for it, takes in this forest.
pub fn mandate(forest: &Forest, name: &Name) -> Mandate {
    Mandate { nodes: ancestors(forest, name).map(|node| node.quota.key.name.clone()).collect(), selects: false }
}

/// What a node's [`Node::ancestors`] must be after an edit. A stray keeps those that it had.
pub fn ancestry(before: &Forest, after: &Forest, name: &Name) -> Vec<Name> {
    match after.is_stray(name) {
        true => before.node(name).map(|node| node.ancestors.clone()).unwrap_or_default(),
        false => mandate(after, name).nodes,
    }
}

/// All that it takes to create, change or delete a node.
pub fn mandates(before: &Forest, after: &Forest, name: &Name) -> Vec<Mandate> {
    let existing = [before, after].into_iter().filter(|forest| forest.node(name).is_some());
    let mut all: Vec<_> = existing.map(|forest| mandate(forest, name)).collect();
    let [was, is] = [before, after].map(|forest| forest.node(name));
    let [old, new] = [was, is].map(|node| node.and_then(|node| node.quota.selector.as_ref()));
    // Taking a selector away, or moving a node, gives the selectors below it another reach. Deleting a node can free its
    // namespaces of every limit.
    let has_selectors = after.branch(name).iter().filter_map(|it| after.node(it)).any(|it| it.quota.selector.is_some());
    if old != new || (has_selectors && was.map(|it| &it.parent) != is.map(|it| &it.parent)) {
        let forest = if is.is_some() { after } else { before };
        let selecting = ancestors(forest, name).filter(|above| above.quota.selector.is_some());
        all.push(Mandate { nodes: selecting.map(|above| above.quota.key.name.clone()).collect(), selects: true });
    }
    all.dedup();
    all
}

/// An edit must bring no new fault. One that is there already stays no obstacle, so that a tree can be put right in steps.
pub fn check(before: &Forest, after: &Forest, name: &Name) -> Result<(), BadEdit> {
    let children = before.place(name).filter(|_| after.node(name).is_none()).map(|place| &place.children);
    if let Some(children) = crate::text::list(children.into_iter().flatten(), ", ") {
        return Err(BadEdit::HasChildren(children));
    }
    let faults = after.places().iter().filter_map(|(name, place)| Some((name, place.fault.as_ref()?)));
    let is_new = |(name, fault): &(&Name, &TreeFault)| {
        before
            .place(name)
            .and_then(|was| was.fault.as_ref())
            .is_none_or(|was| discriminant(was) != discriminant(*fault))
    };
    // Below a cycle or a missing parent, the guarantees fail too. The cause is the one nearest the root.
    let first = faults.filter(is_new).min_by_key(|(name, _)| after.place(name).map(|place| place.depth));
    first.map_or(Ok(()), |(name, fault)| Err(BadEdit::Unsound(name.clone(), fault.clone())))
}
