//! Restoring from a backup, and losing the key.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tollgate_testkit::{
    GATE, GATING_LABEL, Identity, Kind, Namespace, PATIENCE, PodBuilder, VmBuilder, eventually, gates, wait_for,
};

use super::site::{SECRET, Site};
use super::tenant::{MANAGED, OTHER_GATE, Tenant, check_finalizers};

const KINDS: [Kind; 6] = [Kind::ARQ, Kind::RESOURCE_QUOTA, Kind::AACRQ, Kind::CLAIM, Kind::VM, Kind::POD];

/// How a backup is put back.
#[derive(Clone, Copy, Debug)]
struct Way {
    quotas_first: bool,
    /// Some tools keep the stale owner references, and some drop them.
    keeps_owners: bool,
    gated: bool,
}

async fn dump(team: &Tenant) -> Result<Vec<(Kind, Value)>> {
    // A backup is no snapshot: this quota's managed quota is read before an edit that makes it needless.
    let edited = team.quota("edited", &[("count/secrets", "1")]).await?;
    let name = MANAGED.replacen("quota", "edited", 1);
    let needless =
        eventually("the managed quota", || async { team.all(Kind::RESOURCE_QUOTA).get(&name).await }).await?;
    edited.patch(json!({"spec": {"hard": {"count/secrets": null, "pods": "99"}}})).await?;
    team.all(Kind::RESOURCE_QUOTA).wait_gone(&name).await?;

    let mut all = Vec::new();
    for kind in KINDS {
        let objects =
            team.all(kind).list().await?.into_iter().chain((kind == Kind::RESOURCE_QUOTA).then(|| needless.clone()));
        all.extend(
            objects.filter(|object| object["metadata"]["deletionTimestamp"].is_null()).map(|object| (kind, object)),
        );
    }
    Ok(all)
}

async fn put_back(into: &Namespace, backup: &[(Kind, Value)], way: Way) -> Result<()> {
    let mut objects = backup.to_vec();
    if !way.quotas_first {
        objects.reverse();
    }
    for (kind, mut object) in objects {
        let kept = ["name", "labels", "annotations", "finalizers"]
            .into_iter()
            .chain(way.keeps_owners.then_some("ownerReferences"));
        let metadata: Value = kept.map(|field| (field, object["metadata"][field].take())).collect();
        let mut object = json!({"metadata": metadata, "spec": object["spec"].take()});
        object["spec"].as_object_mut().context("no spec")?.remove("nodeName");
        let objects = into.objects(Identity::Admin, kind);
        // As a restore tool does, it tries again and leaves what exists.
        eventually(&format!("{} {} to be created", kind.kind, object["metadata"]["name"]), || async {
            match objects.create(object.clone()).await {
                Err(error) if !error.to_string().contains("already exists") => Err(error),
                _ => Ok(()),
            }
        })
        .await?;
    }
    Ok(())
}

async fn check_restored(team: &Namespace, way: Way) -> Result<()> {
    let all = |kind| team.objects(Identity::Admin, kind);
    let quota = all(Kind::ARQ).get("quota").await?;
    let natives = all(Kind::RESOURCE_QUOTA).list().await?;
    let [managed] = &natives[..] else { anyhow::bail!("{natives:?}") };
    let mut hard = json!({"count/configmaps": "5"});
    if !way.gated {
        hard["requests.storage"] = "2Gi".into();
    }
    ensure!(managed["metadata"]["ownerReferences"][0]["uid"] == quota["metadata"]["uid"], "{managed}");
    ensure!(managed["spec"]["hard"] == hard && managed["status"]["hard"] == hard, "{managed}");
    ensure!(
        all(Kind::AACRQ).list().await?.is_empty(),
        "a copy of a cluster quota that selects another namespace stays"
    );
    check_finalizers(&all(Kind::CLAIM).get("disk").await?, way.gated.into())?;

    let elsewhere = team.pod("elsewhere").await?;
    ensure!(gates(&elsewhere) == [OTHER_GATE, GATE][..1 + usize::from(way.gated)], "{:?}", gates(&elsewhere));
    let waits = team.is_gated("waiting").await?;
    ensure!(waits == way.gated || (way.gated && !way.quotas_first), "waiting: {waits}");
    let cpu = 1 + if waits { 0 } else { 2 } + if way.gated { 0 } else { 2 };
    let used = &quota["status"]["used"];
    ensure!(used["cpu"] == cpu.to_string().as_str() && used["requests.storage"] == "1Gi", "{used}");
    Ok(())
}

async fn restore(site: &Site, backup: &[(Kind, Value)], way: Way) -> Result<(Namespace, Way)> {
    let team = site.namespace("restored", &[(GATING_LABEL, "true")][..way.gated.into()]).await?;
    put_back(&team, backup, way).await.with_context(|| format!("{way:?}"))?;
    Ok((team, way))
}

pub async fn in_any_order(site: &Site) -> Result<()> {
    let backup = dump(&Tenant::new(site, "saved").await?).await?;
    let way = |(quotas_first, keeps_owners, gated)| Way { quotas_first, keeps_owners, gated };
    let ways =
        [(true, true, true), (true, false, true), (false, true, true), (false, false, true), (false, false, false)];
    let restore_all = || try_join_all(ways.map(|one| restore(site, &backup, way(one))));
    let mut restored = restore_all().await?;

    // As on a new cluster, where Tollgate comes last.
    site.go_down().await?;
    site.objects(Kind::MUTATING_WEBHOOKS).delete("gating-mutator").await?;
    site.objects(Kind::VALIDATING_WEBHOOKS).delete("aaq-validator").await?;
    restored.extend(restore_all().await?);
    site.come_up().await?;
    for (team, way) in restored {
        eventually(&format!("{} to be put right after {way:?}", team.name()), || check_restored(&team, way)).await?;
    }
    Ok(())
}

pub async fn a_lost_key_raises_a_condition_and_lowers_nothing(site: &Site) -> Result<()> {
    let team = site.gated_namespace("keys").await?;
    let quota = team.quota("vms", &[("cpu/vmi", "9"), ("memory/vmi", "9Gi"), ("pods", "9")]).await?;
    let vm = site.kubevirt.start(&team, VmBuilder::named("vm").cores(4).memory("4Gi")).await?;
    // Now only the signed stamp on the launcher says how large the VM is.
    let smaller = json!({"currentCPUTopology": {"cores": 1}, "memory": {"guestRequested": "1Gi"}});
    vm.patch(json!({"spec": VmBuilder::named("vm").vmi()["spec"], "status": smaller})).await?;
    let usage = |pods| [("cpu/vmi", "4"), ("memory/vmi", "4Gi"), ("pods", pods)];
    quota.wait_used(&usage("0")).await?;
    site.follow_manual(&["What to back up"], "").await?;
    ensure!(std::fs::read_to_string(site.folder().join("tollgate-backup.yaml"))?.contains("memory/vmi: 9Gi"));

    let secrets = site.own(SECRET);
    let keys = secrets.get("tollgate-keys").await?["data"].take();
    secrets.delete("tollgate-keys").await?;
    eventually("a running replica to put the key back", || async {
        let now = secrets.get("tollgate-keys").await?;
        ensure!(
            keys.as_object().into_iter().flatten().all(|(name, key)| now["data"][name] == *key),
            "it is another key"
        );
        Ok(())
    })
    .await?;

    site.go_down().await?;
    secrets.delete("tollgate-keys").await?;
    site.come_up().await?;
    let condition = quota.wait_condition("Proven", "False").await?;
    let message = condition["message"].as_str().unwrap_or_default();
    ensure!(condition["reason"] == "ProofLost" && message.contains("aaq/tollgate-keys"), "{condition}");
    quota.check_used(&usage("1")).await?;

    site.follow_manual(&["If the key is lost"], "").await?;
    quota.wait_used(&usage("0")).await?;
    let conditions = quota.get().await?["status"]["conditions"].to_string();
    ensure!(!conditions.contains("Proven"), "{conditions}");
    team.wait_gating().await
}

/// The manual's backup, a cluster with nothing of Tollgate left, and the manual's restore.
pub async fn from_nothing_by_the_manual(site: &Site) -> Result<()> {
    let team = Tenant::new(site, "lost").await?;
    let vms = team.quota("vms", &[("cpu/vmi", "9")]).await?;
    site.kubevirt.start(&team, VmBuilder::named("vm").cores(2)).await?;
    let specs = async || {
        let (aaq, config) =
            (site.objects(Kind::AAQ).get("aaq").await?, site.objects(Kind::TOLLGATE_CONFIG).get("tollgate").await?);
        let keys = site.own(SECRET).get("tollgate-keys").await?;
        anyhow::Ok([&aaq["spec"], &config["spec"], &keys["data"]].map(Value::clone))
    };
    let before = specs().await?;
    site.follow_manual(&["What to back up"], "").await?;
    site.run(&["uninstall", "--delete-quotas", "--yes"]).await?.says(&["Tollgate is uninstalled"])?;
    site.objects(Kind::NAMESPACE).delete("aaq").await.ok();
    let namespaces = site.objects(Kind::NAMESPACE);
    wait_for("the namespace to go", 3 * PATIENCE, || namespaces.wait_gone("aaq")).await?;

    site.follow_manual(&["Restore"], "").await?;
    site.install_again().await?;
    ensure!(specs().await? == before, "the settings or the key differ");
    team.wait_enforced().await?;
    vms.wait_used(&[("cpu/vmi", "2")]).await?;
    ensure!(!vms.get().await?["status"].to_string().contains("ProofLost"), "the VM has lost its proof");
    team.wait_held(&team.create(PodBuilder::named("later").cpu("2")).await?).await.map(drop)
}
