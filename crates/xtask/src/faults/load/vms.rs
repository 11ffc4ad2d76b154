//! The life of a VM. If a step fails or waits too long, the tenant gives the VM up.

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::{sleep, timeout};

use super::{Actor, insist};
use crate::faults::plan::seconds;
use tollgate_testkit::{Namespace, VmBuilder, Vmi};

const PATIENCE: Duration = Duration::from_secs(20);

pub(super) async fn live(mut actor: Actor) {
    let stage = actor.stage.clone();
    let namespace = stage.tenants.any(&mut actor.rng);
    let name = format!("vm-{}", actor.serial);
    run(&mut actor, namespace, &name).await;
    let vmi = stage.kubevirt.vmi(namespace.name(), &name);
    insist(|| vmi.stop()).await;
}

async fn run(actor: &mut Actor, namespace: &Namespace, name: &str) -> Option<()> {
    let mut sockets = actor.rng.u32(1..3);
    let vm = VmBuilder::named(name).topology(sockets, 1, 1);
    let vmi = actor.note_patient("create a VM", actor.stage.kubevirt.create(namespace, vm).await)?;
    timeout(PATIENCE, vmi.boot()).await.ok()?.ok()?;
    for _ in 0..actor.rng.u32(..3) {
        sleep(seconds(&mut actor.rng, 1..6)).await;
        if actor.rng.u32(..3) == 0 {
            sockets += 1;
            actor.note("grow a VM", vmi.hotplug_cpu(sockets).await)?;
        }
        actor.note_patient("migrate a VM", migrate(&vmi).await)?;
    }
    sleep(seconds(&mut actor.rng, 2..10)).await;
    Some(())
}

async fn migrate(vmi: &Vmi) -> Result<()> {
    timeout(PATIENCE, vmi.migrate()).await.context("the target still waits")?.map(drop)
}
