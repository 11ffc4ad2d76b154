//! `uninstall`, and deleting the `AAQ`.

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};
use tollgate_testkit::{Checkpoint, Kind, PodBuilder, VmBuilder, eventually, is_gated};

use super::site::{SECRET, Site};
use super::tenant::{FINALIZER, Tenant};
use crate::operator::condition;

/// More than one page of a list.
const BACKLOG: usize = 510;
const PIN: &str = "example.com/pin";

async fn check_freed(site: &Site, team: &Tenant) -> Result<()> {
    team.check_open().await?;
    team.check_finalizers("disk", 0).await?;
    team.all(Kind::CLAIM).wait_gone("postponed").await?;
    let volumes = site.objects(Kind::VOLUME).list().await?;
    let kept = volumes.iter().find(|volume| volume["spec"]["claimRef"]["namespace"] == team.name());
    ensure!(kept.is_some_and(|kept| kept["spec"]["persistentVolumeReclaimPolicy"] == "Retain"), "{kept:?}");
    for kind in [Kind::MUTATING_WEBHOOKS, Kind::VALIDATING_WEBHOOKS] {
        let mut names: Vec<Value> =
            site.objects(kind).list().await?.iter().map(|one| one["metadata"]["name"].clone()).collect();
        names.retain(|name| !name.as_str().unwrap_or_default().starts_with("stop-"));
        ensure!(names.is_empty(), "{names:?}");
    }
    let natives = team.all(Kind::RESOURCE_QUOTA).list().await?;
    ensure!(natives.iter().all(|native| native["metadata"]["name"] == "own"), "{natives:?}");
    Ok(())
}

async fn check_quotas_kept(site: &Site, team: &Tenant) -> Result<()> {
    team.check_reason("Uninstalled").await?;
    let quota = team.quota.get().await?;
    ensure!(quota["spec"]["hard"]["cpu"] == "1" && quota["status"]["used"].is_null(), "{quota}");
    ensure!(team.all(Kind::AACRQ).list().await?.is_empty(), "a copy stays");
    ensure!(site.objects(Kind::AAQ).list().await?.is_empty(), "the AAQ stays");
    site.own(SECRET).get("tollgate-keys").await.map(drop)
}

pub async fn deleting_the_aaq(site: &Site) -> Result<()> {
    let (team, aaqs) = (Tenant::new(site, "deleted").await?, site.objects(Kind::AAQ));
    let spec = aaqs.get("aaq").await?["spec"].take();
    // As an `uninstall` leaves it that was interrupted after its first write.
    aaqs.patch("aaq", json!({"metadata": {"annotations": {"tollgate.dev/uninstalling": "true"}}})).await?;
    eventually("the AAQ to say that it is being removed", || async {
        let aaq = aaqs.get("aaq").await?;
        let advice = condition(&aaq, "Progressing")["message"].to_string();
        ensure!(condition(&aaq, "Available")["status"] == "False" && advice.contains("run it again"), "{advice}");
        Ok(())
    })
    .await?;
    aaqs.patch("aaq", json!({"metadata": {"annotations": {"tollgate.dev/uninstalling": null}}})).await?;
    site.come_up().await?;

    aaqs.delete("aaq").await?;
    aaqs.wait_gone("aaq").await?;
    check_freed(site, &team).await?;
    check_quotas_kept(site, &team).await?;
    site.wait_stopped().await?;

    aaqs.apply("aaq", json!({"spec": spec})).await?;
    site.install_again().await?;
    team.wait_enforced().await?;
    team.quota.wait_used(&[("cpu", "5")]).await
}

/// Tollgate runs, and a pod is in admission.
pub async fn in_full_swing(site: &Site) -> Result<()> {
    let team = Tenant::new(site, "busy").await?;
    let vms = team.quota("vms", &[("cpu/vmi", "9"), ("pods", "5000")]).await?;
    site.kubevirt.start(&team, VmBuilder::named("vm").cores(2)).await?;
    team.native_quota("own", json!({"hard": {"services": "3"}})).await?;
    team.all(Kind::CLAIM).patch("disk", json!({"metadata": {"finalizers": [PIN, FINALIZER]}})).await?;

    let plan = ["lift its gate from", "let go of PersistentVolumeClaim busy-", "delete AAQ aaq", "keep Namespace aaq"];
    site.run(&["uninstall", "--dry-run"]).await?.says(&plan)?;
    site.run(&["uninstall"]).await?.fails_with("pass --yes")?;
    site.run(&["uninstall", "--yes", "--namespace", team.name()]).await?.fails_with("installed in namespace aaq")?;
    let aaq = site.objects(Kind::AAQ).get("aaq").await?;
    ensure!(aaq["metadata"]["annotations"].get("tollgate.dev/suspended").is_none(), "{aaq}");
    ensure!(team.is_gating().await? && team.is_gated("waiting").await?, "something was changed");

    // This pod is gated before the webhooks go, and stored after they and the other gates have.
    let checkpoint = Checkpoint::before_storage(site).await?;
    let stop = checkpoint.stop();
    let late = team.create(stop.mark(PodBuilder::named("late").cpu("2")));
    let (reached, at_the_checkpoint) = tokio::sync::oneshot::channel();
    let meanwhile = async {
        let _ = reached.send(());
        team.wait_released("waiting").await.map(drop)
    };
    let uninstall = async {
        at_the_checkpoint.await?;
        site.run(&["uninstall", "--yes"])
            .await?
            .says(&["tollgate rescue pvc/postponed -n busy-", "Tollgate is uninstalled"])
    };
    let (late, _) = tokio::try_join!(stop.during(late, meanwhile), uninstall)?;
    ensure!(is_gated(&late?) && !team.is_gated("late").await?, "the last pod is stuck");

    site.wait_stopped().await?;
    check_freed(site, &team).await?;
    check_quotas_kept(site, &team).await?;
    team.all(Kind::RESOURCE_QUOTA).get("own").await?;
    let finalizers = team.all(Kind::CLAIM).get("disk").await?["metadata"]["finalizers"].to_string();
    ensure!(finalizers.contains(PIN), "{finalizers}");
    site.run(&["uninstall"]).await?.says(&["not installed"])?;
    site.run(&["rescue", "pvc/postponed", "-n", team.name()]).await?.says(&["is bound to volume"])?;

    site.install_again().await?;
    vms.wait_condition("Enforced", "True").await?;
    vms.check_used(&[("cpu/vmi", "2"), ("pods", "4")]).await
}

/// Nothing runs, the `AAQ` is stuck on its finalizer, and it owns a CRD as it does under AAQ.
pub async fn with_nothing_running(site: &Site) -> Result<()> {
    let team = Tenant::new(site, "backlog").await?;
    let create = |_| team.create(PodBuilder::generated("queued-").cpu("2").spec(json!({"schedulerName": "none"})));
    futures::stream::iter(0..BACKLOG).map(create).buffer_unordered(16).try_for_each(async |_| Ok(())).await?;
    site.go_down().await?;
    let aaqs = site.objects(Kind::AAQ);
    let aaq = aaqs.patch("aaq", json!({"metadata": {"finalizers": ["operator.aaq.kubevirt.io"]}})).await?;
    let (crds, crd) = (site.objects(Kind::CRD), "applicationawareresourcequotas.aaq.kubevirt.io");
    crds.patch(crd, json!({"metadata": {"ownerReferences": [tollgate_testkit::controlled_by(&aaq)]}})).await?;
    aaqs.delete("aaq").await?;

    site.run(&["uninstall", "--yes"]).await?.says(&["Tollgate is uninstalled"])?;
    ensure!(team.released().await?.len() == BACKLOG + 3, "some pods still wait");
    check_freed(site, &team).await?;
    check_quotas_kept(site, &team).await?;
    ensure!(crds.get(crd).await?["metadata"]["ownerReferences"].is_null(), "the quotas would go with the AAQ");

    let purge = ["uninstall", "--delete-quotas"];
    site.own(Kind::CONFIG_MAP).apply("kubevirt-config", json!({})).await?;
    eventually("the namespace to be kept for a stranger", || async {
        let kept = "keep Namespace aaq: it holds other things, such as ConfigMap kubevirt-config";
        site.run(&[&purge[..], &["--dry-run"]].concat()).await?.says(&[kept])
    })
    .await?;
    site.own(Kind::CONFIG_MAP).delete("kubevirt-config").await?;
    eventually("the namespace to hold nothing else", || async {
        site.run(&[&purge[..], &["--dry-run"]].concat()).await?.says(&["delete Namespace aaq"])
    })
    .await?;
    site.run(&[&purge[..], &["--yes"]].concat()).await?.says(&["cannot be undone", "Tollgate is uninstalled"])?;
    let home = site.objects(Kind::NAMESPACE).get_opt("aaq").await?;
    ensure!(home.is_none_or(|home| home["status"]["phase"] == "Terminating"), "the namespace stays");
    check_nothing_is_left(site).await
}

/// By name, in the cluster-wide kinds that an installation has.
async fn check_nothing_is_left(site: &Site) -> Result<()> {
    let kinds = "crd,clusterroles,clusterrolebindings,flowschemas,mutatingwebhookconfigurations,validatingwebhookconfigurations";
    let all = site.kubectl(tollgate_testkit::Identity::Admin, &["get", kinds, "-o", "name"]).await?;
    let is_ours = |name: &&str| (name.contains("aaq") || name.contains("tollgate")) && !name.contains("sandbox");
    let left: Vec<&str> = all.stdout.lines().filter(is_ours).collect();
    ensure!(all.status.success() && left.is_empty(), "{left:?} {}", all.stderr);
    Ok(())
}
