//! Reviews that do not come from the API server.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{Caller, Identity, PodBuilder, Sandbox, VmBuilder, launcher_for};

use super::Cluster;
use super::tenant::{Tenant, placed, pod};

/// The webhooks whose paths an error message can give away.
pub const PUBLIC: [&str; 3] = ["gate.tollgate.dev", "reserve.tollgate.dev", "guard.tollgate.dev"];
pub const SECRET: [&str; 2] = ["admit.tollgate.dev", "announce.tollgate.dev"];

/// What the API server would send for a create, or with `old` for a resize.
pub fn review(namespace: &str, user: Identity, pod: PodBuilder, old: Option<&Value>) -> Vec<u8> {
    let uid = old.map_or(json!("00000000-0000-4000-8000-000000000001"), |old| old["metadata"]["uid"].clone());
    let version = old.map(|old| &old["metadata"]["resourceVersion"]);
    let pod = pod.merge(json!({"metadata": {"namespace": namespace, "uid": uid, "resourceVersion": version}})).json();
    let request = json!({
        "uid": "00000000-0000-4000-8000-000000000002",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "subResource": old.map_or("", |_| "resize"),
        "namespace": namespace,
        "name": pod["metadata"]["name"].as_str().unwrap_or_default(),
        "operation": old.map_or("CREATE", |_| "UPDATE"),
        "userInfo": {"username": user.user()},
        "object": pod,
        "oldObject": old,
        "dryRun": false,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}).to_string().into()
}

/// Sends the review to every public path, and to the secret ones with a wrong secret. Returns the patches.
async fn send_everywhere(sandbox: &Sandbox, review: &[u8]) -> Result<String> {
    let mut patches = String::new();
    for name in PUBLIC {
        let (status, answer) = sandbox.caller(name).await?.post(review.to_vec()).await?;
        ensure!(status == 200 && answer["response"].is_object(), "{name} did not read it: {status} {answer}");
        patches += &Caller::patch_in(&answer)?;
    }
    for name in SECRET {
        let caller = sandbox.caller(name).await?;
        let (open, secret) = caller.path().rsplit_once('/').unwrap_or_default();
        let wrong = "A".repeat(secret.len());
        // Followers call `/peer`, which has a secret of its own.
        let paths = [open, "/peer"].map(|open| [open.into(), format!("{open}/"), format!("{open}/{wrong}")]);
        for path in paths.into_iter().flatten().chain([format!("/peer/{secret}")]) {
            let (status, answer) = caller.at(&path).post(review.to_vec()).await?;
            ensure!(status == 404, "{path} answered {status} {answer}");
        }
    }
    Ok(patches)
}

pub async fn a_forged_review_reserves_nothing(cluster: &Cluster) -> Result<()> {
    let team = Tenant::with_cpus(&cluster.sandbox, "3").await?;
    let running = json!(team.admit(placed("running", "1")).await?);
    for (pod, old) in [(pod("a", "1"), None), (placed("b", "1"), None), (placed("running", "2"), Some(&running))] {
        send_everywhere(&cluster.sandbox, &review(team.name(), Identity::Tenant, pod, old)).await?;
    }
    team.admit(pod("rest", "2")).await?;

    // The same review does hold room when it comes with the secret.
    let team = Tenant::with_cpus(&cluster.sandbox, "1").await?;
    cluster.sandbox.caller(SECRET[0]).await?.post(review(team.name(), Identity::Tenant, pod("a", "1"), None)).await?;
    team.hold(pod("rest", "1")).await.map(drop)
}

pub async fn a_forged_review_gets_no_proof(cluster: &Cluster) -> Result<()> {
    const SIGNED: &str = "\"v1.";
    let team = cluster.sandbox.gated_namespace("team").await?;
    let mut vmi = VmBuilder::named("vm").vmi();
    vmi["metadata"]["uid"] = "00000000-0000-4000-8000-000000000003".into();
    let review = review(team.name(), Identity::KubeVirt, launcher_for(&vmi)?, None);
    let patches = send_everywhere(&cluster.sandbox, &review).await?;
    ensure!(!patches.contains(SIGNED), "{patches}");

    let (_, answer) = cluster.sandbox.caller(SECRET[0]).await?.post(review).await?;
    let patch = Caller::patch_in(&answer)?;
    ensure!(patch.contains(SIGNED), "the same review gets no proof with the secret either: {patch}");
    Ok(())
}
