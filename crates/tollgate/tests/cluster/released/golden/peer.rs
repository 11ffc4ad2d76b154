//! The peer protocol, from both ends.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{
    Caller, GATING_LABEL, Identity, LeaderStandIn, PodBuilder, VmBuilder, claim_of, controlled_by, eventually, items,
    launcher_for, text,
};

use super::Scene;
use crate::common::golden::{check_kept, read_json, record_json, recording};
use crate::fixtures::{CLASS, HIGH};

const NAMESPACE: &str = "peers";
const UID: &str = "00000000-0000-4000-8000-000000000001";
const OWNER: &str = "00000000-0000-4000-8000-000000000002";

/// Both webhook calls for one write.
fn calls(webhooks: [&str; 2], user: Identity, mut object: Value, mut old: Option<Value>) -> [Value; 2] {
    let is_update = old.is_some();
    for object in old.iter_mut().chain([&mut object]) {
        let meta = &mut object["metadata"];
        (meta["namespace"], meta["uid"]) = (NAMESPACE.into(), UID.into());
        meta["resourceVersion"] = if is_update { "7" } else { "" }.into();
    }
    let is_pod = object["spec"]["containers"].is_array();
    let request = json!({
        "uid": OWNER,
        "resource": {"resource": if is_pod { "pods" } else { "persistentvolumeclaims" }},
        "subResource": if is_pod && is_update { "resize" } else { "" },
        "namespace": NAMESPACE,
        "operation": if is_update { "UPDATE" } else { "CREATE" },
        "userInfo": {"username": user.user()},
        "object": object,
        "oldObject": old,
    });
    webhooks.map(|webhook| json!({"webhook": webhook, "review": {"request": request}}))
}

/// The calls that a recording makes. A comparison makes those in the file, so that these may change.
fn script() -> Result<Vec<Value>> {
    let pod = |name: &str, cpu: &str| PodBuilder::named(name).cpu(cpu);
    let create = |user, pod: PodBuilder| calls(["admit", "reserve"], user, pod.json(), None);
    let claim = |user, claim, old| calls(["claim-announce", "claim-reserve"], user, claim, old);
    let owner =
        |kind: &str, name: &str| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "uid": OWNER}});

    let with_volumes = (pod("volumes", "1").claim("data", "disk").ephemeral("cache", &claim_of("", "1Gi", CLASS)))
        .spec(json!({"nodeSelector": {"zone": "a"}}));
    let mut vmi = VmBuilder::named("vm").cores(2).vmi();
    vmi["metadata"]["uid"] = OWNER.into();
    let launcher = launcher_for(&vmi)?.merge(json!({"metadata": {"name": "virt-launcher-vm"}})).node_name("node-1");
    let importer = (pod("importer-disk", "100m").claim("cdi-data-vol", "disk").node_name("node-1"))
        .label("app", "containerized-data-importer")
        .label("cdi.kubevirt.io", "importer")
        .owner(&owner("PersistentVolumeClaim", "disk"));
    let mut prime = claim_of(&format!("prime-{OWNER}"), "2Gi", CLASS);
    prime["metadata"]["ownerReferences"] = json!([controlled_by(&owner("PersistentVolumeClaim", "disk"))]);
    let placed = |cpu| pod("resized", cpu).node_name("node-1").json();
    let [_, unannounced] = create(Identity::Tenant, pod("unannounced", "1"));
    // Their second calls would need the proof that the first one adds.
    let ([launcher, _], [importer, _]) = (create(Identity::KubeVirt, launcher), create(Identity::Cdi, importer));

    let pairs = [
        create(Identity::Tenant, pod("plain", "1").memory("1Gi").priority_class(HIGH).active_deadline(60)),
        create(Identity::Tenant, PodBuilder::generated("large-").cpu("9")),
        create(Identity::Tenant, pod("placed", "9").node_name("node-1")),
        create(Identity::Tenant, with_volumes),
        calls(["announce", "guard"], Identity::Tenant, placed("2"), Some(placed("1"))),
        claim(Identity::Tenant, claim_of("disk", "1536Mi", CLASS), None),
        claim(Identity::Tenant, claim_of("grown", "20Gi", ""), Some(claim_of("grown", "1Gi", ""))),
        claim(Identity::Cdi, prime, None),
    ];
    Ok(pairs.into_iter().flatten().chain([unannounced, launcher, importer]).collect())
}

pub async fn replicas_ask_and_answer_the_same(Scene { cluster, .. }: &Scene) -> Result<()> {
    let namespace = cluster.namespace_named(NAMESPACE, &[(GATING_LABEL, "true")]).await?;
    namespace.wait_gating().await?;
    let quota = namespace.quota("quota", &[("requests.cpu", "4"), ("requests.storage", "10Gi")]).await?;
    quota.wait_status().await?;
    let golden = if recording().is_some() { json!({"calls": script()?}) } else { read_json("peer.json")? };
    let leads = async |expected: f64| {
        eventually("the Lease to change hands", || async {
            ensure!(cluster.tollgate.metrics().await?.get("tollgate_leader", &[]) == Some(expected), "it has not");
            Ok(())
        })
        .await
    };
    let call = async |call: &Value| -> Result<Caller> {
        let caller = cluster.caller(&format!("{}.tollgate.dev", text(&call["webhook"]))).await?;
        caller.post(call["review"].to_string()).await.map(|_| caller)
    };

    // As a follower, it must ask what the release asked, at the same paths.
    let leader = LeaderStandIn::start(cluster).await?;
    leads(0.0).await?;
    let caller = eventually("it to find the leader", || async {
        let caller = call(&golden["calls"][0]).await?;
        leader.take_requests().pop().map(|(path, _)| caller.at(&path)).context("it has asked nothing")
    });
    let (caller, mut calls) = (caller.await?, Vec::new());
    for known in items(&golden["calls"]) {
        let route = call(known).await?.path().to_owned();
        let (_, request) = leader.take_requests().pop().with_context(|| format!("it asked nothing about {known}"))?;
        calls.push(json!({"webhook": known["webhook"], "route": route, "review": known["review"], "request": request}));
    }

    // Questions that come at once go in a batch, which the release cannot read.
    let (admit, first) = (cluster.caller("admit.tollgate.dev").await?, golden["calls"][0]["review"].to_string());
    let alone = admit.post(first.clone()).await?;
    eventually("a batch to be refused", || async {
        let answers = futures::future::try_join_all((0..16).map(|_| admit.post(first.clone()))).await?;
        assert!(answers.iter().all(|answer| *answer == alone), "{answers:?}");
        ensure!(
            recording().is_some() || leader.take_requests().iter().any(|(_, body)| body.is_null()),
            "none was sent"
        );
        Ok(())
    })
    .await?;

    // As a leader, it must give the release's requests the release's answers.
    leader.resign().await?;
    leads(1.0).await?;
    for (now, known) in calls.iter_mut().zip(items(&golden["calls"])) {
        now["answer"] = caller.post(known.get("request").unwrap_or(&now["request"]).to_string()).await?.1;
    }
    record_json("peer.json", &json!({"route": caller.path(), "calls": calls}))?;

    let golden = read_json("peer.json")?;
    ensure!(golden["route"] == caller.path(), "the leader's route is {}", caller.path());
    let mut pairs = items(&golden["calls"]).iter().zip(&calls);
    // `content` is compared only with others of the same request, and the worst that a difference does is to shorten a hold.
    pairs.try_for_each(|(golden, now)| {
        ensure!(golden["request"]["ticket"] == now["request"]["ticket"], "the ticket's key differs in {now}");
        check_kept(text(&golden["webhook"]), golden, now, &["created", "content"])
    })
}
