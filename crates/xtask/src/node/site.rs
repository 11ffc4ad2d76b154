//! A real node with Tollgate's image on it, and the words that the cases are written in.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::{
    GATE, GATING_LABEL, Identity, Kind, Named, Namespace, Objects, PATIENCE, PodBuilder, Quota, RealNode,
    RealNodeOptions, Sandbox, eventually, is_gated, items, phase, text, tool, wait_for,
};

use crate::image::{self, archive::Archive, oci};

pub const REGISTRY: &str = "nodes.test";
pub const CONTROLLER: &str = "aaq-controller";
pub const OPERATOR: &str = "aaq-operator";
const SHELL_IMAGE: &str = "nodes.test/busybox:1";

pub struct Site {
    pub node: RealNode,
    pub binary: PathBuf,
    /// The image under test. It also has the tag `next`.
    pub image: String,
}

impl std::ops::Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.node.sandbox
    }
}

/// A pod that really runs this script, as the `restricted` level allows. It ends with code 0 on SIGUSR1, and 1 on SIGUSR2.
pub fn real_pod(name: &str, script: &str) -> PodBuilder {
    let script = format!("trap 'exit 0' USR1 TERM; trap 'exit 1' USR2; {script}\nsleep 2147483647 & wait");
    let confined = json!({
        "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"},
    });
    PodBuilder::named(name)
        .first_container(json!({"image": SHELL_IMAGE, "args": [script], "securityContext": confined}))
        .spec(json!({"restartPolicy": "Never"}))
}

pub async fn wait_phase(namespace: &Namespace, pod: &str, wanted: &str) -> Result<Value> {
    wait_for(&format!("pod {pod} to be {wanted}"), 2 * PATIENCE, || async {
        let pod = namespace.pod(pod).await?;
        ensure!(phase(&pod) == wanted, "{}", json!(pod.status));
        Ok(json!(pod))
    })
    .await
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

pub fn uids(pods: &[Value]) -> Vec<&Value> {
    pods.iter().map(|pod| &pod["metadata"]["uid"]).collect()
}

impl Site {
    pub async fn start(binary: &Path, options: RealNodeOptions) -> Result<Self> {
        let node = RealNode::start(options).await?;
        let archive = node.sandbox.folder().join("image.tar");
        let commands = [
            (RealNode::PAUSE_IMAGE, ["/bin/busybox", "sleep", "2147483647"]),
            (SHELL_IMAGE, ["/bin/busybox", "sh", "-c"]),
        ];
        for (name, command) in commands {
            let mut files = Archive::default();
            ["bin/busybox", "bin/sleep"]
                .into_iter()
                .try_for_each(|path| node.busybox().map(|it| files.program(path, it)))?;
            oci::write(
                name,
                name,
                files,
                &json!({"User": "65535:65535", "Env": ["PATH=/bin"], "Entrypoint": command}),
                &archive,
            )?;
            node.import(&archive, name, &[]).await?;
        }
        let name = image::build(binary, &archive)?.name;
        let image = format!("{REGISTRY}/{name}");
        node.import(&archive, &format!("docker.io/library/{name}"), &[&image, &format!("{REGISTRY}/tollgate:next")])
            .await?;
        Ok(Self { node, binary: binary.into(), image })
    }

    /// Runs lines as the administrator's shell would, with `tollgate`, `kubectl` and `helm` at hand. Returns what they printed.
    pub async fn shell(&self, lines: &str) -> Result<String> {
        let mut shell = self.command("bash", Identity::Admin);
        shell.env("TOLLGATE", &self.binary).env("KUBECTL", &self.binaries().kubectl);
        if lines.contains("helm ") {
            shell.env("HELM", tool("helm")?);
        }
        let programs = r#"tollgate() { "$TOLLGATE" "$@"; }; kubectl() { "$KUBECTL" "$@"; }; helm() { "$HELM" "$@"; }"#;
        let output = shell
            .current_dir(crate::ROOT)
            .args(["-eo", "pipefail", "-c", &format!("{programs}\n{lines}")])
            .output()
            .await?;
        ensure!(output.status.success(), "`{lines}` failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    pub fn own(&self, kind: Kind) -> Objects {
        Objects::namespaced(&self.admin(), kind, "aaq")
    }

    /// The pods of one of Tollgate's Deployments, those being deleted included.
    pub async fn pods(&self, deployment: &str) -> Result<Vec<Value>> {
        let mut pods = self.own(Kind::POD).list().await?;
        pods.retain(|pod| pod.object_name().starts_with(deployment));
        Ok(pods)
    }

    pub async fn leader(&self) -> Result<Value> {
        self.holder_of(CONTROLLER).await
    }

    pub async fn holder_of(&self, lease: &str) -> Result<Value> {
        let lease = self.own(Kind::LEASE).get(lease).await?;
        let (pod, _) = text(&lease["spec"]["holderIdentity"]).split_once('_').context("nobody leads")?;
        self.own(Kind::POD).get(pod).await
    }

    pub async fn aaq(&self) -> Result<Value> {
        self.objects(Kind::AAQ).get("aaq").await
    }

    /// Waits until the installation is whole, at rest, and has none of the pods in `gone`.
    pub async fn wait_whole(&self, gone: &[Value]) -> Result<()> {
        wait_for("the installation to be whole", 6 * PATIENCE, || async {
            let (pods, aaq) = (self.pods("aaq-").await?, self.aaq().await?);
            let is_well = |pod: &Value| {
                condition(pod, "Ready")["status"] == "True" && pod["metadata"]["deletionTimestamp"].is_null()
            };
            let names: Vec<_> = pods.iter().map(|pod| (pod.object_name(), is_well(pod))).collect();
            let lingers = uids(&pods).iter().any(|uid| uids(gone).contains(uid));
            ensure!(pods.len() == 4 && pods.iter().all(is_well) && !lingers, "{names:?}");
            let holding: Vec<_> =
                items(&aaq["status"]["conditions"]).iter().filter(|it| it["status"] == "True").collect();
            let is_current = condition(&aaq, "Available")["observedGeneration"] == aaq["metadata"]["generation"];
            ensure!(is_current && holding == [condition(&aaq, "Available")], "{}", aaq["status"]);
            self.leader().await.map(drop)
        })
        .await
    }

    /// A gated namespace, under the `restricted` level, with a quota of this much CPU in force.
    pub async fn team(&self, cpu: &str) -> Result<(Namespace, Quota)> {
        let team = self.namespace("team", &[(GATING_LABEL, "true")]).await?;
        eventually("the namespace to be gated", || async {
            let pod = team
                .objects(Identity::Admin, Kind::POD)
                .dry_run(real_pod("probe", "").gate("test.dev/probe").json())
                .await?;
            ensure!(is_gated(&serde_json::from_value(pod)?), "it is not");
            Ok(())
        })
        .await?;
        let quota = team.quota("quota", &[("requests.cpu", cpu)]).await?;
        quota.wait_status().await.map(|()| (team, quota))
    }

    /// The same, filled by the pod `running`, with the pod `waiting` behind it.
    pub async fn full_team(&self) -> Result<Namespace> {
        let (team, _) = self.team("20m").await?;
        // Through the gate, so that no leader that dies has room reserved here.
        team.create(real_pod("running", "").cpu("20m").gate(GATE)).await?;
        wait_phase(&team, "running", "Running").await?;
        team.wait_held(&team.create(real_pod("waiting", "").cpu("10m")).await?).await.map(|_| team)
    }
}
