//! A second pass would add the overhead again, so there must be none.

use std::future::ready;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Fault, Identity, Kind, Registration, Requests, Verdict, Webhook, controlled_by};

use super::Cluster;
use super::claim::{Claim, EARLIER_LABEL, LABEL, PADDED, check, claims};
use super::cluster::USUAL;

fn on_claims(name: &str) -> Registration {
    Registration::mutating(name).on(&["CREATE"], &["persistentvolumeclaims"])
}

pub async fn not_on_reinvocation(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.namespace("reinvoked", &[]).await?;
    // It runs after ours, and its change starts a second round. The mark goes too, so that cannot be what saves it.
    let replace = json!([{"op": "add", "path": "/metadata/annotations", "value": {"example.com/seen": "yes"}}]);
    let webhook = Webhook::start(&cluster.sandbox, move |_| ready(Verdict::Patch(replace.clone()))).await?;
    webhook.register(&cluster.sandbox, &on_claims("zz-annotator").only_in(&team)).await?;
    for labels in [json!({LABEL: "true"}), json!({LABEL: "true", EARLIER_LABEL: "true"})] {
        let stored = Claim::new(USUAL, "/F", "1Gi").labels(labels).becomes(&claims(&team), "RWO/F", PADDED).await?;
        ensure!(stored["metadata"]["annotations"]["example.com/seen"] == "yes", "{stored}");
    }
    Ok(())
}

/// What a backup, or CDI for a clone, carries over to a new claim.
fn copy_of(stored: &Value) -> Claim {
    let [labels, annotations] = ["labels", "annotations"].map(|field| &stored["metadata"][field]);
    let metadata = json!({"generateName": "copy-", "labels": labels, "annotations": annotations});
    Claim(json!({"metadata": metadata, "spec": stored["spec"]}))
}

pub async fn not_when_copied_or_restored(cluster: &Cluster) -> Result<()> {
    let (team, elsewhere) = (cluster.sandbox.namespace("copied", &[]).await?, cluster.claims("restored").await?);
    let claims = claims(&team);
    let stored = Claim::new(USUAL, "/F", "1Gi").named("disk").create(&claims).await?;
    check(&stored, "RWO/F", PADDED)?;
    let copy = copy_of(&stored).create(&claims).await?;
    check(&copy, "RWO/F", PADDED)?;
    copy_of(&copy).becomes(&team.objects(Identity::Cdi, Kind::CLAIM), "RWO/F", PADDED).await?;
    copy_of(&stored).named("disk").becomes(&elsewhere, "RWO/F", PADDED).await?;

    claims.delete("disk").await?;
    claims.wait_gone("disk").await?;
    copy_of(&stored).named("disk").becomes(&claims, "RWO/F", PADDED).await?;
    // Another's rendering leaves no mark of ours.
    let unmarked = || Claim::new(USUAL, "RWO/F", PADDED);
    unmarked().annotated("pv.kubernetes.io/bind-completed", "yes").becomes(&claims, "RWO/F", PADDED).await?;
    let restored = unmarked().labels(json!({LABEL: "true", "velero.io/restore-name": "nightly"}));
    restored.becomes(&claims, "RWO/F", PADDED).await?;
    copy_of(&stored).without("accessModes").becomes(&claims, "RWO/F", PADDED).await?;
    // A claim that was expanded before its backup has its overhead already.
    let expanded = copy_of(&stored).spec("resources", json!({"requests": {"storage": "5Gi"}}));
    expanded.becomes(&claims, "RWO/F", "5Gi").await.map(drop)
}

pub async fn not_after_the_data_volume_controller(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.namespace("data-volumes", &[]).await?;
    let data_volume = json!({"spec": {"source": {"blank": {}}, "storage": {}}});
    let data_volume = team.objects(Identity::Tenant, Kind::DATA_VOLUME).apply("disk", data_volume).await?;
    let uid = data_volume["metadata"]["uid"].as_str().unwrap_or_default();
    let made = |modes, size| {
        let owned = Claim::new(USUAL, modes, size).meta("ownerReferences", json!([controlled_by(&data_volume)]));
        owned.annotated("cdi.kubevirt.io/createdForDataVolume", uid)
    };
    let by_cdi = team.objects(Identity::Cdi, Kind::CLAIM);
    // The controller copies the DataVolume's labels, whether or not it has rendered the claim itself.
    for label in [EARLIER_LABEL, LABEL] {
        let stored = made("RWO/F", PADDED).labels(json!({label: "true"})).becomes(&by_cdi, "RWO/F", PADDED).await?;
        copy_of(&stored).becomes(&claims(&team), "RWO/F", PADDED).await?;
    }
    // A helper claim has its target's size, and perhaps only its labels.
    Claim::new(USUAL, "RWO/F", PADDED).becomes(&by_cdi, "RWO/F", PADDED).await?;
    made("/", "1Gi").becomes(&by_cdi, "RWX/B", "1Gi").await?;
    made("/F", "1Gi").becomes(&by_cdi, "RWO/F", PADDED).await.map(drop)
}

pub async fn not_while_cdi_has_a_webhook_of_its_own(cluster: &Cluster) -> Result<()> {
    let (sandbox, claims) = (&cluster.sandbox, cluster.claims("shared").await?);
    let say = async |rendering: &str| {
        sandbox.objects(Kind::CDI_CONFIG).patch("config", json!({"spec": {"webhookPvcRendering": rendering}})).await
    };
    let labelled = |labels| Claim::new(USUAL, "/F", "1Gi").labels(labels);
    let (current, earlier) = (labelled(json!({LABEL: "true"})), labelled(json!({EARLIER_LABEL: "true"})));
    let both = labelled(json!({LABEL: "true", EARLIER_LABEL: "true"}));

    // Its access mode shows who rendered.
    let patch = json!([
        {"op": "add", "path": "/spec/accessModes", "value": ["ReadWriteMany"]},
        {"op": "add", "path": "/spec/resources/requests/storage", "value": PADDED},
    ]);
    let theirs = Webhook::start(sandbox, move |_| ready(Verdict::Patch(patch.clone()))).await?;
    let registration =
        on_claims("cdi-api-pvc-mutate").merge(json!({"objectSelector": {"matchLabels": {LABEL: "true"}}}));
    say("Disabled").await?;
    theirs.register(sandbox, &registration).await?;
    current.comes_to_be(&claims, "RWX/F", PADDED).await?;
    both.becomes(&claims, "RWX/F", PADDED).await?;
    earlier.becomes(&claims, "RWO/F", PADDED).await?;

    say("Enabled").await?;
    let stall = cluster.proxy.inject(Requests::watches().of(Kind::MUTATING_WEBHOOKS.plural), Fault::Stall);
    theirs.unregister(sandbox, &registration).await?;
    // Theirs would have come first, so open modes show that it has gone before the watch does.
    current.becomes(&claims, "RWO/F", PADDED).await?;
    stall.ungate();
    Claim::new(USUAL, "RWO/F", "1Gi").comes_to_be(&claims, "RWO/F", PADDED).await.map(drop)
}
