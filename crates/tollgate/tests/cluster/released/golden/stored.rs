//! What is stored in a cluster. The tests that need no cluster read the recorded files, byte for byte.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Fault, Identity, Kind, Named, Objects, PodBuilder, Requests, claim_of, text};

use super::{Scene, binary};
use crate::common::golden::{check_kept, check_lines, read_json, record, record_json, schema_facts};
use crate::common::program::{bare, stdout};
use crate::fixtures::HIGH;
use crate::support::limited;

pub async fn objects_are_signed(Scene { cluster, shop, vm, disk }: &Scene) -> Result<()> {
    let plugged = cluster.gated_namespace("plugged").await?;
    plugged.objects(Identity::Tenant, Kind::CLAIM).create(claim_of("extra", "1Gi", "")).await?;
    let other = cluster.kubevirt.start(&plugged, tollgate_testkit::VmBuilder::named("other")).await?;
    let mut all = shop.objects(Identity::Admin, Kind::POD).list().await?;
    all.extend(disk.workplace().objects(Identity::Admin, Kind::CLAIM).list().await?);
    let named = |is_it: fn(&str) -> bool| all.iter().find(|object| is_it(object.object_name())).context("it is absent");
    let mut signed = json!({
        "launcher": vm.launcher().await?,
        "attachment": plugged.wait_released(&other.hotplug_volume("extra").await?).await?,
        "worker": named(|name| name.starts_with("importer-"))?,
        "prime": named(|name| name.starts_with("prime-") && !name.ends_with("-scratch"))?,
        "scratch": named(|name| name.ends_with("-scratch"))?,
    });
    for (name, object) in signed.as_object_mut().into_iter().flatten() {
        let proof = text(&object["metadata"]["annotations"]["tollgate.dev/proof"]);
        ensure!(proof.starts_with("v1."), "the {name} has the proof {proof:?}");
        object["metadata"]["managedFields"].take();
    }
    record_json("signed.json", &signed)
}

pub async fn the_crds_are_printed(_: &Scene) -> Result<()> {
    let facts = schema_facts(&stdout(bare(binary()).args(["manifests", "--crds-only"])).await?)?;
    record("schemas.txt", &facts)?;
    check_lines("schemas.txt", &facts)
}

pub async fn the_journal_lists_ungatings_and_allowances(Scene { cluster, .. }: &Scene) -> Result<()> {
    let ((open, _), (shut, quota)) =
        tokio::try_join!(limited(cluster, "open", &[("pods", "1")]), limited(cluster, "shut", &[("pods", "0")]))?;
    // The journal has a class only if a quota tells it from others.
    let of_class = json!({"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [HIGH]}]});
    open.quota_with("urgent", json!({"hard": {"pods": "1"}, "scopeSelector": of_class})).await?.wait_status().await?;
    shut.wait_held(&shut.create(PodBuilder::named("waiting")).await?).await?;
    let ungate = cluster.proxy.inject(Requests::writes().of("pods"), Fault::Hold);
    quota.set_hard(&[("pods", "1")]).await?;
    ungate.wait_hit().await?;
    // Unseen, its room stays on the Lease.
    let watch = cluster.proxy.inject(Requests::watches().of("pods"), Fault::Stall);
    open.create(PodBuilder::named("urgent").priority_class(HIGH).active_deadline(60)).await?;
    let lease = Objects::namespaced(&cluster.admin(), Kind::LEASE, "aaq").get("aaq-controller").await?;
    ungate.ungate();
    watch.ungate();

    let journal = text(&lease["metadata"]["annotations"]["tollgate.dev/journal"]);
    record("journal.json", journal)?;
    let mut golden = read_json("journal.json")?;
    // The others' room lapses with time.
    golden["covers"].as_array_mut().context("no covers")?.retain(|cover| text(&cover["namespace"]).starts_with("open"));
    check_kept("journal", &golden, &serde_json::from_str::<Value>(journal)?, &["namespace", "uid", "version"])
}
