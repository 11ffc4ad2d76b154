//! The rights that the controller needs.

use crate::kind::Kind;
use crate::kinds::KINDS;
use crate::kinds::row::Home;
use crate::names;
use k8s_openapi::api::rbac::v1::PolicyRule;

pub const READ: &[&str] = &["get", "list", "watch"];

/// RBAC rules across the cluster, and in Tollgate's own namespace.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub cluster: Vec<PolicyRule>,
    pub local: Vec<PolicyRule>,
}

impl Rules {
    pub fn and(mut self, more: Self) -> Self {
        self.cluster.extend(more.cluster);
        self.local.extend(more.local);
        self
    }
}

/// With no names, it is for all objects of these resources.
pub fn rule_on(group: &str, resources: &[&str], names: &[&str], verbs: &[&str]) -> PolicyRule {
    let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<Vec<_>>();
    PolicyRule {
        api_groups: Some(owned(&[group])),
        resources: Some(owned(resources)),
        resource_names: (!names.is_empty()).then(|| owned(names)),
        verbs: owned(verbs),
        non_resource_urls: None,
    }
}

pub fn rule(kind: Kind, verbs: &[&str]) -> PolicyRule {
    rule_for(kind, &[], verbs)
}

pub fn rule_for(kind: Kind, names: &[&str], verbs: &[&str]) -> PolicyRule {
    rule_on(kind.group, &[kind.plural], names, verbs)
}

pub fn status_rule(kind: Kind) -> PolicyRule {
    rule_on(kind.group, &[&format!("{}/status", kind.plural)], &[], &["patch"])
}

/// What every `run` needs: what [`KINDS`] says of the kinds that it watches, and a few kinds that it only calls on.
pub fn controller() -> Rules {
    let mut rules = Rules::default();
    for row in KINDS.iter().filter(|row| row.watched_for.is_some()) {
        let scope = if row.home == Home::OwnNamespace { &mut rules.local } else { &mut rules.cluster };
        scope.push(rule_for(row.kind, row.confined.then_some(row.name).as_slice(), &[READ, row.writes].concat()));
        scope.extend(row.writes_status.then(|| status_rule(row.kind)));
    }
    rules.cluster.push(rule(Kind::EVENT, &["create", "patch"]));
    rules.cluster.extend([Kind::TOKEN_REVIEW, Kind::SUBJECT_ACCESS_REVIEW].map(|kind| rule(kind, &["create"])));
    rules.cluster.extend([Kind::CLONE_SOURCE, Kind::SNAPSHOT].map(|kind| rule(kind, &["get"])));
    rules.local.extend([
        rule_for(Kind::CONFIG_MAP, &[names::NAMED_CONFIG_MAP], &["get", "update"]),
        rule(Kind::LEASE, &["create"]),
        rule_for(Kind::LEASE, &[names::LEASE], &["get", "update"]),
    ]);
    rules
}

/// What some quotas need watched as well. Without one of these a replica still runs, and such a quota says so.
pub fn following() -> Rules {
    let kinds = Kind::DEVICES.into_iter().chain([Kind::SERVICE, Kind::CRON_JOB]);
    Rules { cluster: kinds.map(|kind| rule(kind, &["list", "watch"])).collect(), local: Vec::new() }
}

/// What recording usage needs. Without it a replica still runs, and reports show a gap.
pub fn metering() -> Rules {
    Rules {
        cluster: vec![rule(Kind::USAGE_RECORD, &["list", "create", "update", "deletecollection"])],
        local: Vec::new(),
    }
}

/// What protecting claims needs as well. The operator grants it only for as long as that is so.
pub fn protection() -> Rules {
    Rules { cluster: vec![rule(Kind::CLAIM, &["patch"])], local: Vec::new() }
}

/// What taking room back needs as well. The operator grants it only while some SharedQuota has a guarantee.
pub fn reclaim() -> Rules {
    let evict = rule_on("", &["pods/eviction"], &[], &["create"]);
    let cluster = vec![evict, rule(Kind::POD, &["delete"]), rule(Kind::VMI, &["delete"]), status_rule(Kind::VM)];
    Rules { cluster, local: Vec::new() }
}
