//! Quotas with many limits, long names and several namespaces, and usage over time.

use super::Stage;
use crate::support::limited;
use crate::usage::wait_recorded;
use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{GATING_LABEL, Identity, Kind, PodBuilder, controlled_by};

pub async fn a_cluster_quota_has_a_part_and_a_link_for_each_namespace(
    Stage { browser, sandbox, .. }: &Stage,
) -> Result<()> {
    let quota = sandbox.cluster_quota("science", &[("faculty", "science")], &[("cpu", "9")]).await?;
    for (name, cpus) in [("ml", "1"), ("ml-infra", "2"), ("physics", "3")] {
        let team = sandbox.namespace_named(name, &[(GATING_LABEL, "true"), ("faculty", "science")]).await?;
        team.create(PodBuilder::named("work").cpu(cpus)).await?;
    }
    browser.eval("location.hash = '#/explain?kind=acrq&name=science'").await?;
    browser.wait_text("#parts tbody", &["physics 3 ml-infra 2 ml 1"]).await?;
    browser.click("#parts tr:last-child a", "ml").await?;
    browser.wait_text("#objects", &["ml/work"]).await?;
    browser.wait_text("#quotas h3", &["science"]).await?;
    let found = [browser.texts("#objects li").await?, browser.texts("#quotas h3").await?];
    ensure!(found == [["Pod ml/work"], ["science"]], "{found:?}");
    quota.delete().await
}

pub async fn the_limit_in_the_way_comes_first_and_figures_stay_in_view(
    Stage { browser, sandbox, .. }: &Stage,
) -> Result<()> {
    let full = [("cpu", "1"), ("memory", "1Gi"), ("ephemeral-storage", "1Gi")];
    let hard = ["requests.cpu", "requests.memory", "requests.ephemeral-storage", "limits.cpu", "limits.memory"];
    let hard = Vec::from_iter(
        hard.into_iter().zip(["1100m", "1100Mi", "1Gi", "1100m", "1100Mi"]).chain([("requests.nvidia.com/gpu", "4")]),
    );
    let (team, _) = limited(sandbox, "six", &hard).await?;
    team.quota("none", &[("requests.nvidia.com/gpu", "0")]).await?.wait_status().await?;
    let name = "kube-prometheus-stack-kube-state-metrics";
    let owner =
        json!({"apiVersion": "apps/v0", "kind": "ReplicaSet", "metadata": {"name": format!("{name}-5d"), "uid": "0"}});
    let pod = PodBuilder::named(&format!("{name}-5d6f8c9b7-x2x9z")).limits(&full).label("pod-template-hash", "5d");
    team.create(pod.merge(json!({"metadata": {"ownerReferences": [controlled_by(&owner)]}}))).await?;
    let none = [("cpu", "1m"), ("memory", "1Mi"), ("nvidia.com/gpu", "5")];
    team.wait_held(&team.create(PodBuilder::named("trainer").limits(&none)).await?).await?;

    browser.eval(&format!("location.hash = '#/?in={}'", team.name())).await?;
    browser
        .wait_text("article[data-key$='/quota'] > .traced:first-of-type", &["requests.nvidia.com/gpu 0 / 4"])
        .await?;
    browser.wait_text("article[data-key$='/none'] b.waiting", &["0"]).await?;
    browser.wait_text("#queue li", &["trainer", "arq/none is short by 5", "arq/quota is short too"]).await?;

    // As when a note above it comes or goes just then.
    browser
        .eval("addEventListener('mousedown', () => { document.body.style.paddingTop = '60px' }, {once: true})")
        .await?;
    browser.click("#quotas article[data-key$='/quota'] a", "quota").await?;
    browser.wait_text("#consumers", &[name, "1Gi"]).await?;
    let in_view = "[...document.querySelectorAll('#consumers td')].every(cell =>
        cell.getBoundingClientRect().right <= cell.closest('.card').getBoundingClientRect().right && cell.scrollWidth <= cell.clientWidth + 1)
        && document.documentElement.scrollWidth <= innerWidth";
    for width in [1280, 380, 1440] {
        browser.resize(width, 900, 1.0).await?;
        browser.wait(&format!("innerWidth == {width} && {in_view}")).await?;
    }
    team.delete_pods().await
}

pub async fn groups_and_kept_room_are_in_the_queue(Stage { browser, sandbox, .. }: &Stage) -> Result<()> {
    let (team, quota) = limited(sandbox, "crews", &[("cpu", "2")]).await?;
    // No controller of the sandbox replaces its pod.
    let template = json!({"metadata": {"labels": {"app": "app"}}, "spec": PodBuilder::named("").json()["spec"]});
    let spec = json!({"replicas": 1, "selector": {"app": "app"}, "template": template});
    let owners = team.objects(Identity::Tenant, Kind::new("v1", "ReplicationController", "replicationcontrollers"));
    let owner = owners.apply("app", json!({"spec": spec})).await?;
    team.create(PodBuilder::named("app-1").cpu("1").owner(&owner)).await?;
    quota.wait_used(&[("cpu", "1")]).await?;
    team.delete_pod("app-1").await?;
    team.create(
        PodBuilder::named("half")
            .cpu("1")
            .annotation("tollgate.dev/group", "pair")
            .annotation("tollgate.dev/group-size", "2"),
    )
    .await?;
    browser.eval(&format!("location.hash = '#/?in={}'", team.name())).await?;
    browser.wait_text("#kept li", &["replicationcontroller/app", "until", "1 cpu"]).await?;
    browser.wait_text("#queue li", &["/half", "Group of 2 · group/pair", "Its group is short of 1 more"]).await?;
    team.delete_pods().await
}

/// By the formula of WCAG 2, with each badge's tint laid over its card.
pub async fn every_badge_can_be_read(Stage { browser, .. }: &Stage) -> Result<()> {
    browser.click("#quotas a", "budget").await?;
    browser.wait_text("#consumers", &["Pod", "Claim", "VM"]).await?;
    let least = "{
        const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
        const light = (...layers) => {
            for (const colour of layers) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
            const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => v / 255).map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
            return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
        };
        Math.min(...[...document.querySelectorAll('.card .badge')].map(badge => {
            const [own, card] = [badge, badge.closest('.card')].map(it => getComputedStyle(it));
            const [text, ground] = [light(own.color), light(card.backgroundColor, own.backgroundColor)];
            return Math.max(text / ground, ground / text);
        })) >= 4.5
    }";
    for scheme in ["dark", "light"] {
        browser.prefer(scheme).await?;
        browser.wait(&format!("document.documentElement.dataset.theme == '{scheme}'")).await?;
        browser.wait(least).await?;
    }
    Ok(())
}

pub async fn usage_is_charted_and_can_be_downloaded(Stage { browser, sandbox, .. }: &Stage) -> Result<()> {
    wait_recorded(sandbox).await?;
    browser.click("#to-usage", "Usage").await?;
    browser.click("#charts .tabs a", "requests.cpu/vmi").await?;
    browser.wait_text("#charts article", &["shop", "cores × hours", "Peak 4", "% idle"]).await?;
    browser.wait("document.querySelector('#charts .days').getBBox().height > 10").await?;
    browser.click("#label", "").await?;
    browser.write("department").await?;
    browser.press("Enter").await?;
    browser.wait_text("#charts h3", &["retail"]).await?;

    // The file is caught on its way to the disk.
    browser.eval("URL.createObjectURL = blob => { blob.text().then(text => { window.csv = text }); return '#' }; HTMLAnchorElement.prototype.click = () => {}").await?;
    browser.click("#csv", "Download CSV").await?;
    browser.wait(r"window.csv?.startsWith('group,resource,unit,hours,peak') && csv.includes('\nretail,requests.cpu/vmi,cores,')").await
}
