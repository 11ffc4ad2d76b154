//! Pods and claims as the watches get them.

use anyhow::{Context, Result, ensure};
use http::{Request, header};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fmt::Debug;
use tollgate_api::view::{claim::ClaimView, decode, pod::PodView};
use tollgate_api::{kind, protobuf};
use tollgate_testkit::{Identity, Kind, PodBuilder, claim_of, eventually};

use super::Cluster;

/// Compares an object's view in both formats, as it would be with this status, which a controller would not leave alone.
/// Returns the view as text, and the abridged object.
async fn compare<V: DeserializeOwned + Debug>(
    cluster: &Cluster,
    (kind, namespace, name): (kind::Kind, &str, &str),
    status: &Value,
) -> Result<(String, String)> {
    let get = async |format| {
        let request = Request::patch(kind.path(namespace, name) + "/status?dryRun=All")
            .header(header::ACCEPT, format)
            .header(header::CONTENT_TYPE, "application/merge-patch+json")
            .body(json!({"status": status}).to_string().into_bytes().into())?;
        anyhow::Ok(cluster.sandbox.admin().send(request).await?.into_body().collect_bytes().await?)
    };
    let shape = protobuf::shape_of(kind).context("no shape")?;
    let abridged = protobuf::to_json(&get(protobuf::MEDIA_TYPE).await?, shape).context("not protobuf")?;
    let [whole, short] = [str::from_utf8(&get("application/json").await?)?, &abridged].map(decode::<V>);
    let (whole, short) = (format!("{:#?}", whole?), format!("{:#?}", short?));
    ensure!(whole == short, "{:?} in {abridged}", whole.lines().zip(short.lines()).find(|(one, other)| one != other));
    Ok((whole, abridged.to_lowercase()))
}

fn full_claim() -> Value {
    let source = json!({"apiGroup": "example.com", "kind": "Image", "name": "base"});
    json!({
        "accessModes": ["ReadWriteOnce", "ReadOnlyMany"], "volumeMode": "Block", "storageClassName": "", "volumeName": "none",
        "resources": {"requests": {"storage": "1Gi"}, "limits": {"storage": "2Gi"}}, "volumeAttributesClassName": "fast",
        "dataSource": source, "dataSourceRef": source,
    })
}

fn full_pod() -> Value {
    let resources =
        json!({"requests": {"cpu": "1500m", "memory": "1e9"}, "limits": {"cpu": "2", "example.com/gpu": "0"}});
    let container =
        |name| json!({"name": name, "image": "none", "command": ["a", ""], "args": ["\"é\n"], "resources": resources});
    let mut sidecar = container("side");
    sidecar["restartPolicy"] = "Always".into();
    let term = json!({"topologyKey": "zone", "namespaces": ["a", "b"], "namespaceSelector": {}});
    let terms = json!({
        "requiredDuringSchedulingIgnoredDuringExecution": [term, {"topologyKey": "zone"}],
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}],
    });
    let node = json!({
        "matchExpressions": [{"key": "zone", "operator": "In", "values": ["a", "b"]}],
        "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["one"]}],
    });
    json!({
        "containers": [container("one"), container("two")], "initContainers": [sidecar], "resources": {"requests": {"cpu": "6"}},
        "runtimeClassName": "protobuf", "priorityClassName": "protobuf", "schedulingGates": [{"name": "a"}, {"name": "b"}],
        "activeDeadlineSeconds": 4000, "terminationGracePeriodSeconds": 0, "nodeSelector": {"zone": "a", "empty": ""},
        "resourceClaims": [{"name": "one", "resourceClaimName": "own"}, {"name": "two", "resourceClaimTemplateName": "made"}],
        "volumes": [
            {"name": "disk", "persistentVolumeClaim": {"claimName": "disk"}},
            {"name": "empty", "emptyDir": {}},
            {"name": "cache", "ephemeral": {"volumeClaimTemplate": {"metadata": {"labels": {"a": "b"}}, "spec": full_claim()}}},
        ],
        "affinity": {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [node]}},
            "podAffinity": terms, "podAntiAffinity": terms,
        },
    })
}

/// Between them these objects set every field that a view reads, so one that is missing from its shape is found.
pub async fn a_view_reads_the_same_from_it_as_from_json(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.namespace("protobuf", &[]).await?;
    let everywhere = |kind| tollgate_testkit::Objects::cluster(&cluster.sandbox.admin(), kind);
    let runtime = json!({"handler": "none", "overhead": {"podFixed": {"cpu": "5m"}}});
    everywhere(Kind::new("node.k8s.io/v1", "RuntimeClass", "runtimeclasses")).apply("protobuf", runtime).await?;
    everywhere(Kind::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"))
        .apply("protobuf", json!({"value": -7}))
        .await?;
    let (pods, claims) = (team.objects(Identity::Admin, Kind::POD), team.objects(Identity::Admin, Kind::CLAIM));

    let owner =
        json!({"apiVersion": "example.com/v1", "kind": "Owner", "name": "one", "uid": "1", "controller": false});
    let meta = json!({
        "generateName": "fu", "labels": {"a": "b", "c": ""}, "annotations": {"note": "{\"x\": [1]}"},
        "ownerReferences": [owner], "finalizers": ["example.com/one", "example.com/two"],
    });
    let (resources, sizes) = (json!({"requests": {"cpu": "1"}}), json!({"storage": "3Gi"}));
    let running = |name| json!([{"name": name, "image": "none", "imageID": "", "resources": resources, "allocatedResources": {"cpu": "3"}}]);
    let pod_status = json!({
        "containerStatuses": running("one"), "initContainerStatuses": running("side"),
        "resourceClaimStatuses": [{"name": "two", "resourceClaimName": "made-1"}],
        "conditions": [
            {"type": "One", "status": "True"},
            {"type": "Two", "status": "True", "reason": "Why", "observedGeneration": 1, "lastTransitionTime": "1960-02-03T04:05:06Z"},
        ],
    });
    let claim_status = json!({
        "capacity": sizes, "allocatedResources": sizes, "currentVolumeAttributesClassName": "slow",
        "modifyVolumeStatus": {"targetVolumeAttributesClassName": "fast", "status": "Pending"},
    });
    for (objects, spec) in [(&pods, full_pod()), (&claims, full_claim())] {
        objects.apply("full", json!({"metadata": meta, "spec": spec})).await?;
        objects.delete("full").await?;
    }
    pods.create(PodBuilder::named("plain").node_name("nowhere").json()).await?;
    claims.create(claim_of("plain", "1Gi", "")).await?;

    let (mut views, mut abridged) = (String::new(), String::new());
    for (name, of_pod, of_claim) in [("full", pod_status, claim_status), ("plain", json!({}), json!({}))] {
        // Other controllers may write to them between the two reads.
        let pod =
            eventually(name, || compare::<PodView>(cluster, (kind::Kind::POD, team.name(), name), &of_pod)).await?;
        let claim =
            eventually(name, || compare::<ClaimView>(cluster, (kind::Kind::CLAIM, team.name(), name), &of_claim))
                .await?;
        views.extend([pod.0, claim.0]);
        abridged.extend([pod.1, claim.1]);
    }
    let fields = views.lines().filter_map(|line| Some(line.trim().split_once(": ")?.0.replace('_', "")));
    let missing =
        BTreeSet::from_iter(fields.filter(|it| !it.starts_with('"') && !abridged.contains(&format!("\"{it}\":"))));
    ensure!(missing.is_empty(), "{missing:?}");
    Ok(())
}
