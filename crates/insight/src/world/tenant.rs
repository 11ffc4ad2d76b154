//! Makes up, from what the leader has published, for what a view of one namespace cannot read.

use super::World;
use std::collections::BTreeMap;
use tollgate_api::kind::Kind;
use tollgate_api::names::NAME_LABEL;
use tollgate_api::view::quota::StoredQuota;
use tollgate_core::amount::resource::Meter;
use tollgate_core::event::Event;
use tollgate_core::ids::ObjectRef;
use tollgate_core::limits::LimitsChange;
use tollgate_core::limits::quota::{Quota, QuotaKey, QuotaKind};
use tollgate_core::limits::scope::Scope;
use tollgate_core::limits::tree::Node;
use tollgate_core::object::pod::Pod;
use tollgate_core::object::scopes::Scopes;
use tollgate_core::selector::{Namespace, NamespaceSelector, Selector, Test};
use tollgate_core::settings::Mode;
use tollgate_core::{Amount, Name, Uid, Usage};

const MODES: [Mode; 5] = [
    Mode::DedicatedVirtualResources,
    Mode::VirtualResources,
    Mode::VmiPodUsage,
    Mode::GuestEffectiveResources,
    Mode::IgnoreVmiCalculator,
];

/// For each cluster quota, its uid and the pod that stands for what all other namespaces use of it.
pub(super) type StandIns = BTreeMap<QuotaKey, (Uid, Uid)>;

/// Scopes that all of a quota's scopes match.
pub(super) fn scopes_within(quota: &Quota) -> Scopes {
    let mut scopes = Scopes::default();
    let mut classes = vec![None, Some(Name::new_static("any"))];
    for scope in &quota.scopes {
        scopes.terminating |= *scope == Scope::Terminating;
        scopes.best_effort |= *scope == Scope::BestEffort;
        scopes.cross_namespace_affinity |= *scope == Scope::CrossNamespacePodAffinity;
        scopes.claim |= matches!(scope, Scope::VolumeAttributesClass(_));
        if let Scope::PriorityClass(Test::In(values)) | Scope::VolumeAttributesClass(Test::In(values)) = scope {
            classes.extend(values.iter().cloned().map(Some));
        }
    }
    let mut candidates = classes.into_iter().map(|class| Scopes { class, ..scopes.clone() });
    candidates.find(|scopes| quota.applies_to(scopes)).unwrap_or_default()
}

/// What namespaces other than `own` use, by a status that was written at one moment.
fn elsewhere(stored: &StoredQuota, own: &str) -> Usage {
    let part = stored.status.namespaces.iter().flatten().find(|part| part.namespace == own);
    let rest = stored.view.quota.limits.iter().map(|limit| {
        let own = part.and_then(|part| part.status.used_of(&limit.name)).unwrap_or_default();
        (limit.resource.clone(), stored.used(&limit.name).unwrap_or_default().excess_over(own))
    });
    rest.collect::<BTreeMap<_, _>>().into()
}

fn labelled(name: &Name) -> Namespace {
    let uid = Kind::NAMESPACE.uid_for("", name);
    Namespace { name: name.clone(), uid, labels: [(NAME_LABEL.into(), name.clone())].into(), ..Namespace::default() }
}

impl World {
    /// Says that it will be given the objects of this namespace only. Call it first.
    pub fn confine_to(&mut self, namespace: &str) {
        self.engine.apply(labelled(&namespace.into()));
        self.part = Some(namespace.into());
    }

    /// Brings up to date all that rests on the time or on published figures. Call it before reading a live world.
    pub fn refresh(&mut self, now: jiff::Timestamp) {
        self.set_time(now);
        self.enter_cluster_quotas();
        self.enter_grants();
        self.enter_kept_room();
        // A follower's step only runs the timers.
        self.engine.step();
        if self.installation.is_none() {
            self.infer_mode();
        }
    }

    fn enter_cluster_quotas(&mut self) {
        let Some(own) = self.part.as_ref().and_then(|part| self.engine.view().limits.namespace(part)).cloned() else {
            return;
        };
        let shared = self
            .published
            .quotas
            .iter()
            .filter(|(key, stored)| key.kind == QuotaKind::Cluster && stored.view.quota.selects(&own));
        let keys = shared.chain(&self.published.copies).map(|(key, _)| key);
        let wanted: BTreeMap<_, _> = keys.filter_map(|key| Some((key, self.published.quota(key)?))).collect();

        let is_gone =
            |key: &QuotaKey, (uid, _): &mut (Uid, Uid)| wanted.get(key).is_none_or(|it| it.view.quota.uid != *uid);
        for (key, (quota, pod)) in self.stand_ins.extract_if(.., is_gone) {
            self.engine.apply(LimitsChange::QuotaDeleted(key.clone(), quota));
            self.engine.apply(Event::PodDeleted(pod));
        }
        for (key, stored) in wanted {
            // No real namespace can have this name. The nodes of one tree come from one copy, and so share it.
            let rest = Name::from(format!("/{}", stored.view.meta.name));
            let labels = Selector(vec![(NAME_LABEL.into(), Test::In([own.name.clone(), rest.clone()].into()))]);
            let selector = Some(NamespaceSelector { labels, ..NamespaceSelector::default() });
            let quota = Quota { selector, ..stored.view.quota.clone() };
            let id = ObjectRef { uid: Kind::POD.uid_for(&rest, &key.name), namespace: rest, ..ObjectRef::default() };
            self.stand_ins.insert(key.clone(), (quota.uid, id.uid));
            self.engine.apply(labelled(&id.namespace));
            let (scopes, plain) = (scopes_within(&quota), elsewhere(stored, &own.name));
            self.engine.apply(Pod { id, scopes, plain, ..Pod::default() });
            self.engine.apply(match stored.view.node.as_deref() {
                Some(node) => LimitsChange::Node(Box::new(Node { quota, ..node.clone() })),
                None => LimitsChange::Quota(quota),
            });
        }
    }

    /// What the namespaces that this world does not hold use of a cluster quota.
    pub fn used_elsewhere(&self, quota: &QuotaKey) -> Option<&Usage> {
        self.engine.view().pod(self.stand_ins.get(quota)?.1).map(|pod| &pod.plain)
    }

    /// Whether this is a namespace that stands for those that the world does not hold.
    pub fn is_stand_in(&self, namespace: &str) -> bool {
        self.part.as_ref().is_some_and(|part| part != namespace)
    }

    /// A tenant may not read the `AAQ`. Takes the mode that agrees best with what the leader has published.
    fn infer_mode(&mut self) {
        if !self.engine.view().all_pods().any(|pod| pod.launcher().is_some()) || self.disagreements() == 0 {
            return;
        }
        let current = self.engine.view().limits.settings().mode;
        let best = [current].into_iter().chain(MODES).min_by_key(|mode| {
            self.set_mode(*mode);
            self.disagreements()
        });
        self.set_mode(best.unwrap_or(current));
    }

    fn disagreements(&self) -> usize {
        let differing = |key: &QuotaKey| {
            let (stored, usage) = self.published.quota(key).zip(self.engine.view().usage(key))?;
            let limits = usage.quota.limits.iter().zip(&usage.total);
            let differs = |name: &str, own: Amount| stored.used(name).is_some_and(|used| used != own);
            Some(
                limits
                    .filter(|(limit, sum)| limit.resource.meter() == Meter::Pod && differs(&limit.name, sum.used))
                    .count(),
            )
        };
        let misjudged = |pod: &&Pod| {
            let told = self.published.why_waiting(&pod.id).filter(|_| self.engine.view().is_waiting(pod.id.uid));
            told.is_some_and(|told| !self.engine.view().reason(pod.id.uid).is_some_and(|own| told.agrees_with(&own)))
        };
        self.engine.view().ledger.keys().filter_map(differing).sum::<usize>()
            + self.engine.view().all_pods().filter(misjudged).count()
    }
}
