//! A cluster with Tollgate in it, and the commands that an administrator runs there.

use anyhow::{Context, Result, ensure};
use serde_json::json;
use std::ops::Deref;
use std::process::Stdio;
use tokio::process::Command;
use tollgate_testkit::{Cdi, Identity, Kind, KubeVirt, Nodes, Objects, Sandbox, Tollgate, eventually};

use crate::operator::{CONTROLLER, Installed, release};
use crate::support::{BINARY, enable_cluster_quotas, start};

pub const SECRET: Kind = Kind::new("v1", "Secret", "secrets");
const LEASE: Kind = Kind::new("coordination.k8s.io/v1", "Lease", "leases");
const MANUAL: &str = include_str!("../../../../../docs/operations.md");

pub struct Site {
    pub kubevirt: KubeVirt,
    runs: Runs,
}

enum Runs {
    Alone(Box<(Tollgate, Sandbox)>),
    /// From the shipped manifests.
    Operated(Box<Installed>),
}

impl Deref for Site {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        match &self.runs {
            Runs::Alone(alone) => &alone.1,
            Runs::Operated(installed) => &installed.sandbox,
        }
    }
}

/// What a command printed on both streams.
pub struct Ran {
    pub succeeded: bool,
    pub text: String,
}

impl Ran {
    pub fn says(self, parts: &[&str]) -> Result<String> {
        ensure!(self.succeeded && parts.iter().all(|part| self.text.contains(part)), "wanted {parts:?}: {}", self.text);
        Ok(self.text)
    }

    pub fn fails_with(self, part: &str) -> Result<()> {
        ensure!(!self.succeeded && self.text.contains(part), "wanted a failure with {part:?}: {}", self.text);
        Ok(())
    }
}

/// Adds KubeVirt, CDI, cluster quotas and a `TollgateConfig`.
async fn furnish(sandbox: &Sandbox, nodes: &Nodes) -> Result<KubeVirt> {
    let (kubevirt, _) = tokio::try_join!(KubeVirt::install(sandbox, nodes), Cdi::install(sandbox, nodes))?;
    let config = json!({"spec": {}});
    eventually("the settings to be let in", || async {
        sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", config.clone()).await
    })
    .await?;
    enable_cluster_quotas(sandbox).await.map(|()| kubevirt)
}

impl Site {
    pub async fn standing_alone() -> Result<Self> {
        let (sandbox, tollgate) = start().await?;
        let kubevirt = furnish(&sandbox, &Nodes::register(&sandbox, 2).await?).await?;
        Ok(Self { kubevirt, runs: Runs::Alone(Box::new((tollgate, sandbox))) })
    }

    pub async fn operated() -> Result<Self> {
        let installed = Installed::start().await?;
        let kubevirt = furnish(&installed.sandbox, &installed.nodes).await?;
        Ok(Self { kubevirt, runs: Runs::Operated(Box::new(installed)) })
    }

    /// Leaves nothing of Tollgate running.
    pub async fn go_down(&self) -> Result<()> {
        match &self.runs {
            Runs::Alone(alone) => alone.0.stop().await.map(drop),
            Runs::Operated(installed) => installed.take_down().await,
        }
    }

    /// As [`Site::go_down`], but an operator stays up.
    pub async fn lose_replicas(&self) -> Result<()> {
        let Runs::Operated(installed) = &self.runs else { return self.go_down().await };
        installed.kubelet.hold(CONTROLLER);
        for pod in installed.kubelet.pods(CONTROLLER) {
            self.own(Kind::POD).delete(&pod.name).await?;
        }
        eventually("the replicas to stop", || async {
            ensure!(installed.kubelet.pods(CONTROLLER).iter().all(|pod| pod.pids.is_empty()), "one runs");
            Ok(())
        })
        .await
    }

    pub async fn run_operator(&self, run: bool) -> Result<()> {
        let Runs::Operated(installed) = &self.runs else { anyhow::bail!("this site has no operator") };
        installed.run_operator(run).await
    }

    pub fn freeze(&self, frozen: bool) -> Result<()> {
        let Runs::Alone(alone) = &self.runs else { anyhow::bail!("this site has several replicas") };
        if frozen { alone.0.freeze() } else { alone.0.thaw() }
    }

    pub async fn come_up(&self) -> Result<()> {
        match &self.runs {
            Runs::Alone(alone) => alone.0.restart().await?,
            Runs::Operated(installed) => {
                installed.kubelet.release(CONTROLLER);
                installed.bring_up().await?;
            }
        }
        eventually("a replica to lead", || async {
            let lease = self.own(LEASE).get(CONTROLLER).await?;
            lease["spec"]["holderIdentity"].as_str().map(drop).context("the Lease is free")
        })
        .await
    }

    /// Waits until no replica is left, without anybody having stopped one.
    pub async fn wait_stopped(&self) -> Result<()> {
        match &self.runs {
            Runs::Alone(alone) => ensure!(alone.0.wait_exit().await?.success(), "Tollgate failed"),
            Runs::Operated(installed) => installed.kubelet.wait_ready(CONTROLLER, 0).await.map(drop)?,
        }
        Ok(())
    }

    pub async fn install_again(&self) -> Result<()> {
        match &self.runs {
            Runs::Alone(_) => self.come_up().await?,
            Runs::Operated(installed) => {
                installed.apply(&release(0)).await?;
                installed.wait_deployed(&release(0).version).await?;
            }
        }
        eventually("cluster quotas to be switched on", || enable_cluster_quotas(self)).await
    }

    pub fn own(&self, kind: Kind) -> Objects {
        Objects::namespaced(&self.admin(), kind, "aaq")
    }

    async fn output(&self, mut command: Command, who: Identity) -> Result<Ran> {
        command.env("KUBECONFIG", self.kubeconfig(who)).env("HOME", self.folder()).current_dir(self.folder());
        // The user's proxy cannot reach our loopback.
        let output = command
            .env_remove("HTTPS_PROXY")
            .env_remove("https_proxy")
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await?;
        Ok(Ran {
            succeeded: output.status.success(),
            text: String::from_utf8([output.stdout, output.stderr].concat())?,
        })
    }

    pub async fn run_as(&self, who: Identity, args: &[&str]) -> Result<Ran> {
        let mut command = Command::new(BINARY);
        command.args(args);
        self.output(command, who).await
    }

    pub async fn run(&self, args: &[&str]) -> Result<Ran> {
        self.run_as(Identity::Admin, args).await
    }

    /// Runs the manual's first block of shell under each of these headings, with `namespace` for its example.
    pub async fn follow_manual(&self, headings: &[&str], namespace: &str) -> Result<()> {
        let block = |heading: &&str| {
            let (_, section) = MANUAL.split_once(&format!("# {heading}\n"))?;
            Some(section.split_once("```sh\n")?.1.split_once("```")?.0.replace("team-a", namespace))
        };
        let script: String = headings.iter().map(block).collect::<Option<_>>().context("the manual lacks a heading")?;
        let tools = self.binaries().kubectl.parent().context("kubectl is in no folder")?;
        let mut shell = Command::new("sh");
        let built = std::path::Path::new(BINARY).parent().context("the binary is in no folder")?;
        shell.args(["-euc", &script]).env("PATH", format!("{}:{}:/usr/bin:/bin", tools.display(), built.display()));
        self.output(shell, Identity::Admin).await?.says(&[]).map(drop)
    }
}
