//! The figures of trees and grants.

use super::gauges::Gauges;
use super::quotas::{label, number, unit};
use prometheus_client::registry::Registry;
use tollgate_core::limits::quota::QuotaKey;
use tollgate_core::view::View;

pub(super) fn register(view: View<'_>, registry: &mut Registry) {
    let mut gauges = |name, help| Gauges::new(registry, name, help);
    let nodes =
        gauges("tollgate_shared_quota", "What each node of a tree is guaranteed, uses, has borrowed and has lent");
    let ends = gauges("tollgate_grant_end_timestamp_seconds", "When a grant that holds now ends");
    let excesses =
        gauges("tollgate_grant_excess", "How far today's usage would be over the limit once a grant has ended");

    let stakes = view.ledger.stakes();
    for id in view.limits.forest().places().keys().filter_map(|name| view.ledger.id(&QuotaKey::node(name))) {
        let Some(branch) = stakes.get(id) else { continue };
        let parent = branch.parent.and_then(|parent| stakes.get(parent)).map_or("", |parent| parent.name.as_str());
        for share in &branch.shares {
            let (borrowed, lent) = (stakes.borrowed(id, share), stakes.lent(id, share));
            let labels = [("sharedquota", &*branch.name), ("parent", parent), ("resource", share.resource.as_str())];
            for (kind, amount) in
                [("guaranteed", share.guaranteed), ("used", share.sum.used), ("borrowed", borrowed), ("lent", lent)]
            {
                nodes.set(&[&labels[..], &[("type", kind), ("unit", unit(&share.resource))]].concat(), number(amount));
            }
        }
    }
    for grant in view.limits.grants().all().filter(|grant| grant.holds_at(view.now.wall)) {
        let (name, namespace) = (label(&grant.quota), grant.quota.namespace.as_deref().unwrap_or_default());
        let labels = [("grant", grant.name.as_str()), ("resourcequota", &name), ("namespace", namespace)];
        ends.set(&labels, (grant.until.0 / 1000) as f64);
        for (limit, excess) in view.excess_after(grant) {
            let resource = [("resource", limit.name.as_str()), ("unit", unit(&limit.resource))];
            excesses.set(&[&labels[..], &resource].concat(), number(excess));
        }
    }
}
