//! The operator's rights.

use super::inventory::{kept, operated, webhook_configurations};
use crate::{exit, hyperconverged, takeover};
use serde_json::json;
use tollgate_service::cluster::Kind;
use tollgate_service::install::rbac::{self, READ, Rules, rule, rule_for, status_rule};

/// What Prometheus needs in order to find the replicas.
pub(crate) fn discovery_rules() -> Vec<serde_json::Value> {
    vec![
        json!({"apiGroups": [""], "resources": ["services", "endpoints", "pods"], "verbs": READ}),
        json!({"apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": READ}),
    ]
}

/// It holds all that it grants, so it needs neither `escalate` nor `bind`. It edits and deletes only by name.
pub fn operator_rules(hyperconverged: bool) -> Rules {
    let mut rules = rbac::controller().and(rbac::protection());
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
        scope.push(rule_for(one.kind, &names, &["update", "delete"]));
    }

    let crds = [Kind::AAQ, Kind::QUOTA, Kind::CLUSTER_QUOTA, Kind::QUOTA_COPY, Kind::CONFIG];
    let crds = crds.map(|kind| format!("{}.{}", kind.plural, kind.group));
    let monitoring = json!(["servicemonitors", "prometheusrules"]);
    rules.cluster.extend([
        rule(Kind::CRD, &["create"]),
        rule_for(Kind::CRD, &crds.each_ref().map(String::as_str), &["update"]),
        rule(Kind::AAQ, &["create", "patch"]),
        status_rule(Kind::AAQ),
        rule(Kind::PRIORITY_CLASS, READ),
        json!({"apiGroups": ["monitoring.coreos.com"], "resources": monitoring, "verbs": ["create"]}),
        json!({
            "apiGroups": ["monitoring.coreos.com"], "resources": monitoring, "resourceNames": ["tollgate"],
            "verbs": ["get", "list", "watch", "update", "delete"],
        }),
    ]);
    rules.local.extend(discovery_rules());

    for (cluster, local) in [takeover::rules(), exit::rules()] {
        rules = rules.and(Rules { cluster, local });
    }
    if hyperconverged {
        rules.cluster.extend(hyperconverged::rules());
    }
    rules
}
