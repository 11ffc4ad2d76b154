//! Claims that are filled from another claim or from a snapshot.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Namespace, Objects, eventually, refusal};

use super::Cluster;
use super::claim::{CONTENT_TYPE, Claim, PADDED, claims};
use super::cluster::{USUAL, USUAL_SETS};

const CLAIM: &str = "PersistentVolumeClaim";
const SNAPSHOT: &str = "VolumeSnapshot";
const SIZE: &str = "spec.resources.requests.storage";
const CLONE_TYPE: &str = "cdi.kubevirt.io/cloneType";
const ROLE: Kind = Kind::new("rbac.authorization.k8s.io/v1", "Role", "roles");
const BINDING: Kind = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");

/// A namespace's sources, each behind a VolumeCloneSource of its own name.
struct Sources<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
}

impl<'a> Sources<'a> {
    fn of(cluster: &'a Cluster, namespace: &'a Namespace) -> Self {
        Self { cluster, namespace: namespace.name() }
    }

    fn objects(&self, kind: Kind) -> Objects {
        Objects::namespaced(&self.cluster.sandbox.admin(), kind, self.namespace)
    }

    async fn point(&self, from: &str, kind: &str, name: &str) -> Result<()> {
        let source = json!({"spec": {"source": {"kind": kind, "name": name}}});
        self.objects(Kind::CLONE_SOURCE).apply(from, source).await.map(drop)
    }

    async fn claim(&self, name: &str, claim: Claim, capacity: Option<&str>) -> Result<()> {
        let claims = self.objects(Kind::CLAIM);
        claim.named(name).labels(json!({})).create(&claims).await?;
        if let Some(capacity) = capacity {
            claims.patch_status(name, json!({"capacity": {"storage": capacity}})).await?;
        }
        self.point(name, CLAIM, name).await
    }

    async fn snapshot(&self, name: &str, status: Value) -> Result<()> {
        self.objects(Kind::SNAPSHOT).apply(name, json!({"spec": {}, "status": status})).await?;
        self.point(name, SNAPSHOT, name).await
    }
}

fn clone_of(source: &str, class: &str, modes: &str, size: &str) -> Claim {
    let reference = json!({"apiGroup": "cdi.kubevirt.io", "kind": "VolumeCloneSource", "name": source});
    Claim::new(class, modes, size).spec("dataSourceRef", reference)
}

/// A class whose minimum is larger than any source here.
async fn roomy_class(cluster: &Cluster, name: &str, claims: &Objects) -> Result<()> {
    cluster.profiled_class(name, USUAL_SETS, Some("64Gi")).await?;
    Claim::new(name, "/", "1Gi").comes_to_be(claims, "RWX/B", "64Gi").await.map(drop)
}

pub async fn a_clone_takes_its_size_from_its_source(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.namespace("clones", &[]).await?;
    let (sources, claims) = (Sources::of(cluster, &team), claims(&team));
    roomy_class(cluster, "roomy", &claims).await?;
    let files = || Claim::new(USUAL, "RWO/F", "2Gi");
    sources.claim("bound", files(), Some("3Gi")).await?;
    sources.claim("pending", files(), None).await?;
    sources.claim("archive", files().annotated(CONTENT_TYPE, "archive"), Some("3Gi")).await?;
    sources.snapshot("ready", json!({"restoreSize": "5Gi"})).await?;
    sources.snapshot("unready", json!({})).await?;
    for (claim, modes, size) in [
        (clone_of("never-read", "roomy", "/F", "1Gi"), "RWO/F", "1Gi"),
        (clone_of("bound", USUAL, "/F", ""), "RWO/F", "2Gi"),
        (clone_of("bound", USUAL, "/F", "0"), "RWO/F", "2Gi"),
        (clone_of("bound", USUAL, "/", ""), "RWX/B", "3Gi"),
        (clone_of("bound", "roomy", "/F", ""), "RWO/F", "3Gi"),
        (clone_of("pending", "roomy", "/F", ""), "RWO/F", "2Gi"),
        (clone_of("archive", USUAL, "/B", "").annotated(CLONE_TYPE, "copy"), "RWX/B", "3Gi"),
        (clone_of("ready", "roomy", "/F", ""), "RWO/F", "5Gi"),
    ] {
        claim.becomes(&claims, modes, size).await?;
    }
    // A DataVolume may give both modes and leave only the size to a webhook.
    clone_of("bound", USUAL, "RWO/F", "").becomes(&team.objects(Identity::Cdi, Kind::CLAIM), "RWO/F", "2Gi").await?;
    for sizeless in [clone_of("unready", USUAL, "/", ""), clone_of("bound", "no-such-class", "RWO/F", "")] {
        let message = refusal(sizeless.create(&claims).await)?.message;
        ensure!(message.contains("spec.resources[storage]: Required value"), "{message}");
    }
    Ok(())
}

pub async fn a_restored_snapshot_keeps_its_size(cluster: &Cluster) -> Result<()> {
    let claims = cluster.claims("restores").await?;
    roomy_class(cluster, "spacious", &claims).await?;
    let snapshot = json!({"apiGroup": "snapshot.storage.k8s.io", "kind": SNAPSHOT, "name": "nightly"});
    for field in ["dataSource", "dataSourceRef"] {
        Claim::new("spacious", "/F", "1Gi").spec(field, snapshot.clone()).becomes(&claims, "RWO/F", "1Gi").await?;
    }
    let namesake = |kind| json!({"apiGroup": "example.com", "kind": kind, "name": "nightly"});
    for other in [namesake(SNAPSHOT), namesake("VolumeCloneSource"), json!({"kind": CLAIM, "name": "golden"})] {
        Claim::new(USUAL, "/F", "1Gi").spec("dataSourceRef", other).becomes(&claims, "RWO/F", PADDED).await?;
    }
    Ok(())
}

pub async fn a_source_that_gives_no_size_is_refused(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.namespace("sourceless", &[]).await?;
    let (sources, claims) = (Sources::of(cluster, &team), claims(&team));
    sources.point("to-no-claim", CLAIM, "lost-claim").await?;
    sources.point("to-no-snapshot", SNAPSHOT, "lost-snapshot").await?;
    sources.point("to-a-secret", "Secret", "password").await?;
    sources.point("to-no-name", CLAIM, "").await?;
    sources.claim("classless", Claim::new("no-such-class", "RWO/F", "2Gi"), None).await?;
    sources.claim("image", Claim::new(USUAL, "RWO/F", "2Gi"), None).await?;
    for (source, cause) in [
        ("absent", "absent"),
        ("to-no-claim", "lost-claim"),
        ("to-no-snapshot", "lost-snapshot"),
        ("classless", "storage class does not exist"),
        ("image", "from a file system to a block volume"),
    ] {
        clone_of(source, USUAL, "/B", "").annotated(CLONE_TYPE, "copy").is_refused(&claims, &[cause, SIZE]).await?;
    }
    for source in ["to-a-secret", "to-no-name"] {
        clone_of(source, USUAL, "/B", "").is_refused(&claims, &[source, "correct its spec.source"]).await?;
    }
    Ok(())
}

pub async fn another_namespace_stays_private(cluster: &Cluster) -> Result<()> {
    let team = cluster.sandbox.namespace("borrower", &[]).await?;
    let (sources, claims) = (Sources { cluster, namespace: "private" }, claims(&team));
    let borrow = |name| clone_of(name, USUAL, "/F", "").annotated("cdi.kubevirt.io/dataSourceNamespace", "private");
    let (golden, nightly) = (borrow("golden"), borrow("nightly"));
    let stays = async |before: &str| {
        let now = golden.is_refused(&claims, &[]).await?;
        ensure!(now == before, "{before:?} became {now:?}");
        Ok(())
    };
    let allow = async |resources: &[&str]| {
        let rules = json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["get"]}]);
        sources.objects(ROLE).apply("borrow", json!({"rules": rules})).await
    };

    let before = golden.is_refused(&claims, &[SIZE]).await?;
    cluster.sandbox.objects(Kind::NAMESPACE).apply("private", json!({})).await?;
    stays(&before).await?;
    sources.point("golden", CLAIM, "golden").await?;
    stays(&before).await?;
    sources.claim("golden", Claim::new(USUAL, "RWO/F", "7Gi"), None).await?;
    stays(&before).await?;
    sources.snapshot("nightly", json!({"restoreSize": "9Gi"})).await?;
    golden.becomes(&team.objects(Identity::Cdi, Kind::CLAIM), "RWO/F", "7Gi").await?;

    // The right to read the pointer, and snapshots, is none to read a claim.
    allow(&["volumeclonesources", "volumesnapshots"]).await?;
    let (role, tenant) = (json!({"kind": "Role", "name": "borrow"}), json!({"kind": "User", "name": "tenant"}));
    sources.objects(BINDING).apply("borrow", json!({"roleRef": role, "subjects": [tenant]})).await?;
    nightly.comes_to_be(&claims, "RWO/F", "9Gi").await?;
    let present = golden.is_refused(&claims, &[SIZE]).await?;
    sources.objects(Kind::CLAIM).delete("golden").await?;
    sources.objects(Kind::CLAIM).wait_gone("golden").await?;
    stays(&present).await?;

    allow(&["volumeclonesources", "persistentvolumeclaims"]).await?;
    sources.claim("golden", Claim::new(USUAL, "RWO/F", "8Gi"), None).await?;
    golden.comes_to_be(&claims, "RWO/F", "8Gi").await?;
    nightly.is_refused(&claims, &[SIZE]).await?;

    // Nor does the right to read claims show where a pointer leads.
    allow(&["persistentvolumeclaims"]).await?;
    eventually("the pointer to be private again", || stays(&before)).await
}
