//! From ResourceQuotas and ClusterResourceQuotas to ours.

use super::usage::{Used, has_vms};
use super::{Comparison, Conversion, Manifest, Source};
use std::collections::BTreeSet;
use tollgate_api::crd::listed;
use tollgate_api::names::{GATING_LABEL, MANAGED_LABEL, annotation};
use tollgate_api::view::meta::Meta;
use tollgate_api::view::quota::StoredQuota;
use tollgate_core::amount::resource::Meter;
use tollgate_core::limits::quota::{Limit, Quota, QuotaKey};
use tollgate_core::settings::Mode;
use tollgate_core::{Name, Resource};

/// Each `/vmi` resource, with the limits that held VMs back so far.
const HELD_BY: [(Resource, &[Resource]); 3] = [
    (Resource::VM_CPU, &[Resource::CPU, Resource::CPU_LIMIT]),
    (Resource::VM_MEMORY, &[Resource::MEMORY, Resource::MEMORY_LIMIT]),
    (Resource::VM_INSTANCES, &[Resource::PODS]),
];

fn name(key: &QuotaKey) -> String {
    format!("{} {key}", tollgate_api::kind::Kind::from(key.kind).kind)
}

/// Whoever would make it anew, or change it without changing ours.
fn owner(meta: &Meta) -> Option<String> {
    let known =
        [("cattle.io", "Rancher"), ("capsule", "Capsule"), ("hnc.x-k8s.io", "the hierarchical namespace controller")];
    let marks = || meta.labels.keys().chain(meta.owner_references.iter().map(|owner| &owner.api_version));
    let known = known.iter().find(|(mark, _)| marks().any(|it| it.contains(mark))).map(|(_, name)| (*name).into());
    known.or_else(|| meta.owner_references.first().map(|owner| format!("{} {}", owner.kind, owner.name)))
}

/// The quota's own figure for each, or what the VMs take today if that is more.
fn for_vms(quota: &Quota, used: &Used) -> Vec<Limit> {
    let propose = |(resource, before): &(Resource, &[Resource])| {
        let hard = before.iter().find_map(|it| quota.hard(it))?;
        Some(Limit::new(resource.as_str(), hard.max(used.ours.get(resource))))
    };
    HELD_BY.iter().filter(|(resource, _)| !quota.names(resource)).filter_map(propose).collect()
}

pub fn adopt(source: Source<'_>) -> Conversion {
    let (mut all, published) = (Conversion::default(), source.declared.published());
    let (mut converted, mut namespaces) = (Vec::new(), BTreeSet::new());
    for (key, stored) in &published.natives {
        let ours = QuotaKey { kind: key.kind.manager().unwrap_or(key.kind), ..key.clone() };
        if stored.manager().is_some() || stored.view.meta.label(MANAGED_LABEL) == Some("true") {
        } else if source.is_openshift.is_some() && published.quotas.contains_key(&ours) {
            all.warnings.push(format!(
                "{} is left out: {} exists, and would go back to audit mode",
                name(key),
                name(&ours)
            ));
        } else {
            let selected = source.declared.engine().limits.namespaces().filter(|it| stored.view.quota.selects(it));
            let selected = Vec::from_iter(selected.map(|it| it.name.clone()));
            all.convert(source, stored, &ours, &selected);
            namespaces.extend(selected);
            converted.push(key);
        }
    }
    if !converted.is_empty() {
        all.next_steps(source, &converted, &namespaces);
    }
    all
}

impl Conversion {
    fn convert(&mut self, source: Source<'_>, stored: &StoredQuota, ours: &QuotaKey, namespaces: &[Name]) {
        let (view, mode) = (&stored.view, source.running.engine().limits.settings().mode);
        if let Some(owner) = owner(&view.meta) {
            let why = "which will make it anew if it is deleted, and will not keep the converted quota up to date";
            self.warnings.push(format!("{} belongs to {owner}, {why}; remove the limits there", name(stored.key())));
        }
        let used = Used::of(source.running, &view.quota, namespaces);
        let runs_vms = !used.ours.get(&Resource::VM_INSTANCES).is_zero()
            || (view.quota.scopes.is_empty() && namespaces.iter().any(|name| has_vms(source.running, name)));
        let unlimited = if mode == Mode::DedicatedVirtualResources { for_vms(&view.quota, &used) } else { Vec::new() };
        let (proposed, unlimited) =
            if runs_vms || source.has_kubevirt { (unlimited, false) } else { (Vec::new(), !unlimited.is_empty()) };

        self.differs("A pod that does not fit waits at the gate and says why. Native quota refuses it.");
        if !proposed.is_empty() {
            self.differs("A VM costs its guest's size under the /vmi names, and nothing under the limits for pods. The proposed /vmi limits repeat those figures, or today's usage if that is more, so pods and VMs together may use more than before. Divide the figures between the two if they should not.");
        } else if unlimited && source.is_openshift.is_none() {
            self.differs("The input has no VM under some of the quotas, so those get no /vmi limits. A VM would be unlimited there.");
        } else if runs_vms && mode != Mode::IgnoreVmiCalculator {
            self.differs(&format!("VMs are priced in mode {mode:?}."));
        }
        if runs_vms && mode.waives() {
            self.differs("A migration is free, and a disk that is being imported is charged once.");
        }
        if runs_vms && view.quota.limits.iter().any(|limit| limit.resource.is_limit()) {
            self.differs("KubeVirt gives launchers CPU and memory limits only while a ResourceQuota names those. VMs that start after it has gone have none.");
        }
        for Limit { name, resource, hard } in view.quota.limits.iter().chain(&proposed) {
            let counted = (resource.meter() != Meter::Object).then_some(&used);
            let native =
                stored.used(name).or(counted.map(|used| used.native.get(resource))).filter(|_| !resource.is_vm());
            let own = counted.map(|used| used.ours.get(resource)).or(native);
            self.usage.push(Comparison {
                quota: ours.clone(),
                resource: resource.clone(),
                native,
                ours: own,
                hard: *hard,
            });
        }
        let mut spec = view.spec.clone();
        spec.hard.get_or_insert_default().extend(listed(&proposed));
        let mut manifest = Manifest::new(ours, &view.meta, spec, view.selector.clone());
        manifest.metadata.annotations =
            [(annotation::MODE, "Audit"), (annotation::REQUIRE, "RequestsAndLimits")].into();
        self.manifests.push(manifest);
    }

    fn next_steps(&mut self, source: Source<'_>, converted: &[&QuotaKey], namespaces: &BTreeSet<Name>) {
        let (installation, limits) = (source.declared.installation(), source.declared.engine().limits);
        if installation.is_none() {
            self.step("Install Tollgate, unless it runs already.", []);
        }
        if converted.iter().any(|key| key.namespace.is_none())
            && installation.is_none_or(|it| !it.engine.cluster_quotas)
        {
            let patch = r#"{"spec":{"configuration":{"allowApplicationAwareClusterResourceQuota":true}}}"#;
            self.step("Switch cluster quotas on.", [format!("kubectl patch aaq aaq --type merge -p '{patch}'")]);
        }
        let ungated = namespaces.iter().filter(|name| installation.is_none() || !limits.is_gated(name));
        let ungated = Vec::from_iter(ungated.map(Name::as_str)).join(" ");
        match installation.is_none_or(|it| it.default_selector) {
            _ if ungated.is_empty() => {}
            true => self.step(
                "Gate the namespaces.",
                [format!("kubectl label namespace {ungated} --overwrite {GATING_LABEL}=true")],
            ),
            false => self.step(&format!("Have the AAQ's namespaceSelector match these namespaces: {ungated}."), []),
        }
        self.step(
            "Save the manifests as quotas.yaml, and apply them. In audit mode they hold and refuse nothing.",
            ["kubectl apply -f quotas.yaml".into()],
        );
        self.step("See what they would keep out, and adjust them.", ["tollgate status -A".into()]);
        let enforce = format!("kubectl annotate -f quotas.yaml --overwrite {}=Enforce", annotation::MODE);
        self.step(
            "Enforce them, in the file too.",
            [enforce, "kubectl wait -f quotas.yaml --for condition=Enforced".into()],
        );
        let delete = |key: &&QuotaKey| match &key.namespace {
            Some(namespace) => format!("kubectl delete resourcequota {} -n {namespace}", key.name),
            None => format!("kubectl delete clusterresourcequota {}", key.name),
        };
        self.step("Only then delete the native quotas, which hold until they have gone.", converted.iter().map(delete));
    }
}
