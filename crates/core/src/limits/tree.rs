//! How SharedQuotas hang together, and which namespaces each has.
//!
//! Edits can race, so any set of nodes gets a layout. Whatever is wrong with it, each node's `hard` holds, and no node has a
//! guarantee that its parent does not have to give.

use super::quota::{Limit, Quota};
use crate::selector::Namespace;
use crate::{Amount, Name, Resource, Time, Usage};
use std::collections::{BTreeMap, BTreeSet};

pub const MAX_LEVELS: usize = 8;
pub const MAX_WEIGHT: u32 = 1000;

/// A SharedQuota.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// Its `hard` and its selector.
    pub quota: Quota,
    pub parent: Option<Name>,
    /// Those that it had when its last edit was allowed. They bound its selector should it lose its place.
    pub ancestors: Vec<Name>,
    pub created: Time,
    pub guaranteed: Vec<Limit>,
    pub each_namespace: Vec<Limit>,
    pub weight: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TreeFault {
    #[error("its parent {0} does not exist")]
    MissingParent(Name),
    #[error("it is its own ancestor")]
    Cycle,
    #[error("a tree has at most {MAX_LEVELS} levels")]
    TooDeep,
    #[error("its guarantee of {resource} is more than its own hard limit")]
    AboveHard { resource: Resource },
    #[error(
        "the guarantees of {resource} below {parent} add up to {}, and it has only {} to give",
        resource.show(*.sum), resource.show(*.available)
    )]
    Overpromised { resource: Resource, parent: Name, sum: Amount, available: Amount },
}

impl TreeFault {
    /// The reason of its condition.
    pub fn code(&self) -> &'static str {
        match self {
            Self::MissingParent(_) => "MissingParent",
            Self::Cycle => "Cycle",
            Self::TooDeep => "TooDeep",
            Self::AboveHard { .. } | Self::Overpromised { .. } => "Overpromised",
        }
    }
}

/// Where a node stands, and what it gets from that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// A node whose parent is missing, and the oldest of a cycle, stand as roots.
    pub parent: Option<Name>,
    /// Oldest first.
    pub children: Vec<Name>,
    /// Zero for a root.
    pub depth: usize,
    /// It or an ancestor only audits.
    pub audit: bool,
    /// Older siblings get theirs first. Below a node that only stands as a root, nothing is guaranteed.
    pub guaranteed: Usage,
    /// For the root of a cycle, the limits of the others in it, since they are its ancestors too.
    pub inherited: Vec<Limit>,
    pub fault: Option<TreeFault>,
}

/// The nodes that a namespace is charged to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// One for each tree.
    pub nodes: Vec<Name>,
    /// Two siblings whose branches both reach it. The first has it.
    pub contests: Vec<[Name; 2]>,
}

#[derive(Clone, Debug, Default)]
pub struct Forest {
    nodes: BTreeMap<Name, Node>,
    places: BTreeMap<Name, Place>,
    roots: Vec<Name>,
}

impl FromIterator<Node> for Forest {
    fn from_iter<I: IntoIterator<Item = Node>>(nodes: I) -> Self {
        let nodes = nodes.into_iter().map(|node| (node.quota.key.name.clone(), node)).collect();
        let mut forest = Self { nodes, ..Self::default() };
        forest.lay_out();
        forest
    }
}

impl Forest {
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name)
    }

    pub fn place(&self, name: &str) -> Option<&Place> {
        self.places.get(name)
    }

    pub fn places(&self) -> &BTreeMap<Name, Place> {
        &self.places
    }

    pub fn roots(&self) -> &[Name] {
        &self.roots
    }

    /// Sets or removes a node, and returns the layout that this replaces.
    pub fn set(&mut self, name: &Name, node: Option<Node>) -> BTreeMap<Name, Place> {
        match node {
            Some(node) => self.nodes.insert(name.clone(), node),
            None => self.nodes.remove(name),
        };
        let before = std::mem::take(&mut self.places);
        self.lay_out();
        before
    }

    /// A node, and then its ancestors up to the root.
    pub fn path<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Node> + Clone + use<'a> {
        std::iter::successors(self.node(name), |node| self.node(self.place(&node.quota.key.name)?.parent.as_ref()?))
    }

    /// A node and all below it, each before its children.
    pub fn branch(&self, name: &Name) -> Vec<Name> {
        branch(&self.places, name)
    }

    pub fn placement(&self, namespace: &Namespace) -> Placement {
        let mut contests = Vec::new();
        let roots = self.roots.iter().filter(|root| self.was_within_reach(root, namespace));
        let nodes = roots.filter_map(|root| self.descend(root, namespace, &mut contests)).collect();
        Placement { nodes, contests }
    }

    /// Whether a node has a parent, and stands as a root because that is missing or below it.
    pub fn is_stray(&self, name: &str) -> bool {
        self.node(name).is_some_and(|it| it.parent.is_some()) && self.place(name).is_some_and(|it| it.parent.is_none())
    }

    /// Or a lead could select the whole cluster, by having a delete race the create of a child.
    fn was_within_reach(&self, root: &Name, namespace: &Namespace) -> bool {
        let former = self.node(root).filter(|it| it.parent.is_some()).into_iter().flat_map(|it| &it.ancestors);
        former.filter_map(|name| self.node(name)?.quota.selector.as_ref()).all(|it| it.matches(namespace))
    }

    /// Whether a node's branch would have this namespace, were it not for older siblings.
    pub fn reaches(&self, name: &Name, namespace: &Namespace) -> bool {
        self.descend(name, namespace, &mut Vec::new()).is_some()
            && self.path(name).all(|node| node.quota.selector.as_ref().is_none_or(|it| it.matches(namespace)))
    }

    /// The last node of a branch that selects a namespace.
    fn descend(&self, name: &Name, namespace: &Namespace, contests: &mut Vec<[Name; 2]>) -> Option<Name> {
        let selector = self.node(name)?.quota.selector.as_ref();
        if selector.is_some_and(|selector| !selector.matches(namespace)) {
            return None;
        }
        let mut found: Option<(&Name, Name)> = None;
        for child in &self.place(name)?.children {
            match &found {
                None => found = self.descend(child, namespace, contests).map(|last| (child, last)),
                Some((older, _)) => {
                    let reached = self.descend(child, namespace, &mut Vec::new());
                    contests.extend(reached.map(|_| [(*older).clone(), child.clone()]));
                }
            }
        }
        found.map(|(_, last)| last).or_else(|| selector.map(|_| name.clone()))
    }

    fn lay_out(&mut self) {
        let mut by_age: Vec<(&Name, &Node)> = self.nodes.iter().collect();
        by_age.sort_by_key(|(name, node)| (node.created, *name));
        let parent_of = |name: &Name| self.nodes.get(name)?.parent.as_ref().filter(|it| self.nodes.contains_key(*it));
        let mut children: BTreeMap<&Name, Vec<&Name>> = BTreeMap::new();
        for (name, parent) in by_age.iter().filter_map(|(name, _)| Some((*name, parent_of(name)?))) {
            children.entry(parent).or_default().push(name);
        }
        let (mut places, mut roots) = (BTreeMap::new(), Vec::new());
        let is_in_cycle = |name: &Name| {
            std::iter::successors(parent_of(name), |name| parent_of(name)).take(by_age.len()).any(|it| it == name)
        };
        for (name, node) in &by_age {
            let fault = match &node.parent {
                None => None,
                Some(parent) if !self.nodes.contains_key(parent) => Some(TreeFault::MissingParent(parent.clone())),
                Some(_) if !places.contains_key(*name) && is_in_cycle(name) => Some(TreeFault::Cycle),
                Some(_) => continue,
            };
            roots.push((*name).clone());
            let is_sound = fault.is_none();
            let above = std::iter::successors(parent_of(name), |name| parent_of(name)).take_while(|it| it != name);
            let inherited = above.filter_map(|it| self.nodes.get(it)).flat_map(|it| it.quota.limits.clone()).collect();
            let mut root = Place { fault, inherited, ..Place::default() };
            settle(node, &mut root, |_, wanted| if is_sound { wanted } else { Amount::ZERO });
            let mut unvisited = vec![(*name, *node, root)];
            while let Some((own, node, mut place)) = unvisited.pop() {
                let below = children.get(own).into_iter().flatten().filter(|child| *child != name);
                let below: Vec<_> = below.filter_map(|child| self.nodes.get_key_value(*child)).collect();
                place.children = below.iter().map(|(child, _)| (*child).clone()).collect();
                let placed = divide((own, node, &place), &below, is_sound);
                unvisited.extend(below.into_iter().zip(placed).map(|((child, node), place)| (child, node, place)));
                places.insert(own.clone(), place);
            }
        }
        (self.places, self.roots) = (places, roots);
    }
}

pub(super) fn branch(places: &BTreeMap<Name, Place>, name: &Name) -> Vec<Name> {
    let (mut all, mut unvisited) = (Vec::new(), vec![name]);
    while let Some(name) = unvisited.pop() {
        let Some(place) = places.get(name) else { continue };
        all.push(name.clone());
        unvisited.extend(place.children.iter().rev());
    }
    all
}

/// Two spellings of one resource guarantee the larger.
fn asked(node: &Node) -> Usage {
    let each = node.guaranteed.iter().map(|limit| Usage::from([(limit.resource.clone(), limit.hard)]));
    each.fold(Usage::default(), |all, one| all.larger(&one))
}

/// Fills in what a node's own spec says. `give` says how much of a guarantee it gets.
fn settle(node: &Node, place: &mut Place, mut give: impl FnMut(&Resource, Amount) -> Amount) {
    place.audit |= node.quota.audit;
    let mut given = Vec::new();
    for (resource, wanted) in asked(node).iter() {
        let allowed = node.quota.hard(resource).map_or(wanted, |hard| hard.min(wanted));
        if allowed < wanted {
            place.fault.get_or_insert_with(|| TreeFault::AboveHard { resource: resource.clone() });
        }
        given.push((resource.clone(), give(resource, allowed)));
    }
    place.guaranteed = given.into_iter().collect();
}

/// The places of a node's children.
fn divide((name, node, place): (&Name, &Node, &Place), children: &[(&Name, &Node)], is_sound: bool) -> Vec<Place> {
    let available = |resource: &Resource| match place.parent {
        None if is_sound => node.quota.hard(resource).unwrap_or(Amount::MAX),
        _ => place.guaranteed.get(resource),
    };
    let wanted = children.iter().fold(Usage::default(), |sum, (_, child)| sum.plus(&asked(child)));
    let mut given: BTreeMap<Resource, Amount> = BTreeMap::new();
    let place_child = |(_, child): &(&Name, &Node)| {
        let (depth, mut cut) = (place.depth + 1, BTreeSet::new());
        let fault = (depth >= MAX_LEVELS).then_some(TreeFault::TooDeep);
        let mut own = Place { parent: Some(name.clone()), depth, audit: place.audit, fault, ..Place::default() };
        settle(child, &mut own, |resource, wanted| {
            let given = given.entry(resource.clone()).or_default();
            let part = wanted.min(available(resource).excess_over(*given));
            cut.extend((part < wanted).then(|| resource.clone()));
            *given += part;
            part
        });
        own.fault = own.fault.take().or(cut.pop_first().map(|resource| TreeFault::Overpromised {
            parent: name.clone(),
            sum: wanted.get(&resource),
            available: available(&resource),
            resource,
        }));
        own
    };
    children.iter().map(place_child).collect()
}
