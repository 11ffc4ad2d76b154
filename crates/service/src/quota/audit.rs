//! What a quota in audit mode would keep out: pods and claims by the engine, and other objects by the managed quota.

use super::managed;
use super::store::kind_of;
use crate::events::Warning;
use crate::state::State;
use tollgate_api::view::quota::QuotaView;
use tollgate_core::Amount;
use tollgate_core::engine::{Kind, WOULD_EXCEED};
use tollgate_core::quota::{Limit, QuotaKey};
use tollgate_core::resource::Meter;

pub struct Audit<'a> {
    pub pods: usize,
    /// Those that omit an amount which the quota requires.
    pub refused_pods: usize,
    pub claims: usize,
    /// Each object count that is past its limit, and by how much.
    pub counts: Vec<(&'a Limit, Amount)>,
}

impl<'a> Audit<'a> {
    /// `None` for a quota that is enforced.
    pub fn of(state: &State, view: &'a QuotaView) -> Option<Self> {
        let key = view.quota.audit.then_some(&view.quota.key)?;
        let native = managed::current(state, key);
        let excess = |limit: &'a Limit| {
            let used: Amount =
                native.as_ref()?.status.total.used.as_ref()?.get(limit.name.as_str())?.text().parse().ok()?;
            (limit.resource.meter() == Meter::Object && used > limit.hard).then(|| (limit, used - limit.hard))
        };
        let counts = view.quota.limits.iter().filter_map(excess).collect();
        let engine = &state.core().engine;
        Some(Self {
            pods: engine.audited(key, Kind::Pod, false),
            refused_pods: engine.audited(key, Kind::Pod, true),
            claims: engine.audited(key, Kind::Claim, true),
            counts,
        })
    }

    pub fn message(&self) -> String {
        let several = |verb, count, noun| match count {
            0 => None,
            1 => Some(format!("{verb} 1 {noun}")),
            _ => Some(format!("{verb} {count} {noun}s")),
        };
        let counts =
            self.counts.iter().map(|(limit, by)| format!("refused {} of {}", limit.resource.show(*by), limit.name));
        let parts = [
            several("held", self.pods, "pod"),
            several("refused", self.refused_pods, "pod"),
            several("refused", self.claims, "claim"),
        ];
        let found = super::list(parts.into_iter().flatten().chain(counts), ", ");
        let found = found.map(|found| format!("; enforced, it would have {found}")).unwrap_or_default();
        format!("in audit mode, so it holds and refuses nothing{found}")
    }
}

/// Tollgate does not watch every kind that can be counted, so this event goes on the quota.
pub fn report_counts(state: &State, key: &QuotaKey) {
    let Some(ours) = state.quotas.store.lock().quotas.get(key).cloned() else { return };
    let Some(audit) = Audit::of(state, &ours.view) else { return };
    let mut published =
        ours.status.report.conditions.iter().flatten().filter_map(|condition| condition.message.as_ref());
    let limits = audit.counts.iter().map(|(limit, _)| format!("{}={}", limit.name, limit.resource.show(limit.hard)));
    if let Some(limits) = super::list(limits, ",")
        && !published.any(|message| message.contains(&audit.message()))
    {
        let message =
            format!("audit only; objects would have been refused: exceeded quota: {}, limited: {limits}", key.name);
        state.events.warn(Warning::once(kind_of(key), ours.view.meta.id(), WOULD_EXCEED, message));
    }
}
