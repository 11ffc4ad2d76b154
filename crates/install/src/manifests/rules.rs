//! The operator's rights.

use crate::definitions;
use crate::inventory::{kept, operated, webhook_configurations};
use crate::monitoring::{self, PROMETHEUS_RULE, SERVICE_MONITOR};
use crate::{exit, hyperconverged, takeover};
use tollgate_api::kind::Kind;
use tollgate_api::names::PRIORITY_CLASS;
use tollgate_api::rbac::{self, Rules, rule, rule_for, rule_on, status_rule};

/// It holds all that it grants, so it needs neither `escalate` nor `bind`. It edits and deletes only by name.
pub fn operator_rules(hyperconverged: bool) -> Rules {
    let mut rules =
        rbac::controller().and(rbac::following()).and(rbac::metering()).and(rbac::protection()).and(rbac::reclaim());
    let owned = [&webhook_configurations()[..], &operated(), &kept()].concat();
    let mut kinds = Vec::new();
    for one in &owned {
        if kinds.contains(&one.kind) {
            continue;
        }
        kinds.push(one.kind);
        let names: Vec<&str> = owned.iter().filter(|other| other.kind == one.kind).map(|other| other.name).collect();
        let scope = if one.namespaced { &mut rules.local } else { &mut rules.cluster };
        scope.push(rule(one.kind, &["get", "list", "watch", "create"]));
        scope.push(rule_for(one.kind, &names, &["update", "patch", "delete"]));
    }

    let crds: Vec<String> = definitions::kinds().map(|kind| kind.definition()).collect();
    let (group, monitors) = (SERVICE_MONITOR.group, [SERVICE_MONITOR.plural, PROMETHEUS_RULE.plural]);
    rules.cluster.extend([
        rule(Kind::CRD, &["create"]),
        rule_for(Kind::CRD, &crds.iter().map(String::as_str).collect::<Vec<_>>(), &["update", "patch"]),
        rule(Kind::AAQ, &["create", "patch"]),
        status_rule(Kind::AAQ),
        rule(Kind::PRIORITY_CLASS, &["get", "list", "watch", "create"]),
        rule_for(Kind::PRIORITY_CLASS, &[PRIORITY_CLASS], &["patch"]),
        rule(Kind::CONFIG_MAP, &["create"]),
        // Where owner references are checked, setting one takes the right to delete.
        rule_for(Kind::CONFIG_MAP, &[monitoring::CA_CONFIG_MAP], &["get", "list", "watch", "patch", "delete"]),
        rule_on(group, &monitors, &[], &["create"]),
        rule_on(
            group,
            &monitors,
            &[monitoring::NAME, monitoring::QUOTA_MONITOR],
            &["get", "list", "watch", "update", "patch", "delete"],
        ),
    ]);
    rules.local.extend(monitoring::discovery_rules());
    rules = rules.and(takeover::rules()).and(exit::rules());
    if hyperconverged {
        rules.cluster.extend(hyperconverged::rules());
    }
    rules
}
