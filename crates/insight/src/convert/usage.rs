//! What runs today, as native quota and as Tollgate count it.

use crate::world::{ObjectKind, World};
use tollgate_core::limits::quota::Quota;
use tollgate_core::view::Position;
use tollgate_core::{Name, Usage};

#[derive(Default)]
pub struct Used {
    pub native: Usage,
    pub ours: Usage,
}

impl Used {
    /// By the pods and claims in these namespaces that are within a quota's scopes.
    pub fn of<'a>(world: &World, quota: &Quota, namespaces: impl IntoIterator<Item = &'a Name>) -> Self {
        let (engine, mut used) = (world.engine(), Self::default());
        for namespace in namespaces {
            for (uid, charge) in engine.ledger.objects_in(namespace).filter(|(_, it)| quota.applies_to(&it.scopes)) {
                let pod = engine.pod_bill(uid).filter(|bill| bill.position == Position::Charged);
                let (native, ours) = match (pod, engine.volumes.claim(uid)) {
                    (Some(bill), _) => (engine.with_devices(bill.pod, &bill.pod.plain), bill.charge.usage),
                    (_, Some(claim)) => (claim.price(), charge.usage.clone()),
                    _ => continue,
                };
                used = Self { native: used.native.plus(&native), ours: used.ours.plus(&ours) };
            }
        }
        used
    }
}

/// Stopped ones too.
pub fn has_vms(world: &World, namespace: &Name) -> bool {
    let engine = world.engine();
    [ObjectKind::Vm, ObjectKind::Vmi].into_iter().any(|kind| world.objects_in(namespace, kind).next().is_some())
        || engine
            .ledger
            .objects_in(namespace)
            .filter_map(|(uid, _)| engine.pod(uid))
            .any(|pod| pod.launcher().is_some())
}
