//! A cluster in which Tollgate runs as it would in production.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tollgate_install::manifests::{self, Options};
use tollgate_testkit::{Kind, Kubelet, Nodes, Objects, PATIENCE, Program, Sandbox, wait_for};

use crate::support::BINARY;

pub const NAMESPACE: &str = "aaq";
pub const OPERATOR: &str = "aaq-operator";
pub const CONTROLLER: &str = "aaq-controller";
pub const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment", "deployments");
/// Two releases. Both images hold the binary under test.
const RELEASES: [&str; 2] = ["1.0.0", "2.0.0"];

pub struct Installed {
    /// First, so that the pods end before the control plane.
    pub kubelet: Kubelet,
    pub nodes: Nodes,
    pub sandbox: Sandbox,
}

/// The manifests' options for release 0 or 1.
pub fn release(number: usize) -> Options {
    let version = RELEASES[number];
    Options { image: format!("tollgate:{version}"), version: version.into(), ..Options::default() }
}

/// One of the `AAQ`'s conditions.
pub fn condition<'a>(aaq: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = aaq["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

impl Installed {
    /// Two nodes, and the first release deployed.
    pub async fn start() -> Result<Self> {
        let installed = Self::empty([]).await?;
        installed.apply(&release(0)).await?;
        installed.wait_deployed(RELEASES[0]).await?;
        Ok(installed)
    }

    /// Nothing is applied yet. The nodes can run Tollgate's images, and `others`.
    pub async fn empty(others: impl IntoIterator<Item = Program>) -> Result<Self> {
        let sandbox = Sandbox::start().await?;
        let nodes = Nodes::register(&sandbox, 2).await?;
        let images = [release(0), release(1), Options::default()].map(|options| Program::new(&options.image, BINARY));
        let kubelet = Kubelet::start(&sandbox, &nodes, images.into_iter().chain(others))?;
        Ok(Self { kubelet, nodes, sandbox })
    }

    /// One `kubectl apply --server-side` of the manifests.
    pub async fn apply(&self, options: &Options) -> Result<()> {
        let documents: Vec<String> = manifests::install(options).iter().map(Value::to_string).collect();
        self.sandbox.apply(&documents.join("\n")).await.map(drop)
    }

    /// The objects of a kind in Tollgate's namespace.
    pub fn own(&self, kind: Kind) -> Objects {
        Objects::namespaced(&self.sandbox.admin(), kind, NAMESPACE)
    }

    pub async fn aaq(&self) -> Result<Value> {
        self.sandbox.objects(Kind::AAQ).list().await?.pop().context("there is no AAQ")
    }

    /// Waits until the `AAQ`, as it now is, has been rolled out at this version.
    pub async fn wait_deployed(&self, version: &str) -> Result<Value> {
        wait_for(&format!("version {version} to be deployed"), 4 * PATIENCE, || async {
            let aaq = self.aaq().await?;
            let holds = ["Available", "Progressing", "Degraded"].map(|kind| &condition(&aaq, kind)["status"]);
            let current = condition(&aaq, "Available")["observedGeneration"] == aaq["metadata"]["generation"];
            let status = &aaq["status"];
            let deployed = status["phase"] == "Deployed" && status["observedVersion"] == version;
            ensure!(deployed && current && holds == ["True", "False", "False"], "{status}");
            Ok(aaq)
        })
        .await
    }

    /// Stops the operator cleanly, or starts it again.
    pub async fn run_operator(&self, run: bool) -> Result<()> {
        self.own(DEPLOYMENT).patch(OPERATOR, json!({"spec": {"replicas": 2 * u8::from(run)}})).await?;
        self.kubelet.wait_ready(OPERATOR, 2 * usize::from(run)).await.map(drop)
    }

    /// Leaves no Tollgate running. The Leases are given up, so that [`Installed::bring_up`] is quick.
    pub async fn take_down(&self) -> Result<()> {
        self.run_operator(false).await?;
        self.own(DEPLOYMENT).patch(CONTROLLER, json!({"spec": {"replicas": 0}})).await?;
        self.kubelet.wait_ready(CONTROLLER, 0).await.map(drop)
    }

    /// Starts the operator, which brings the replicas back.
    pub async fn bring_up(&self) -> Result<()> {
        self.run_operator(true).await?;
        self.kubelet.wait_ready(CONTROLLER, 2).await.map(drop)
    }

    /// Has a new operator take over, and returns once it is at work.
    pub async fn restart_operator(&self) -> Result<()> {
        let terms = || self.kubelet.logs(OPERATOR).matches("took the lease").count();
        let (before, old) = (terms(), self.kubelet.pods(OPERATOR));
        for pod in old {
            self.own(Kind::POD).delete(&pod.name).await?;
        }
        wait_for("a new operator to take the Lease", 2 * PATIENCE, || async {
            ensure!(terms() > before, "none has");
            Ok(())
        })
        .await
    }

    /// The controller's pods, those being deleted included.
    pub async fn replicas(&self) -> Result<Vec<Value>> {
        let mut pods = self.own(Kind::POD).list().await?;
        pods.retain(|pod| pod["metadata"]["labels"]["aaq.kubevirt.io"] == CONTROLLER);
        Ok(pods)
    }

    pub async fn replica_names(&self) -> Result<Vec<Value>> {
        Ok(self.replicas().await?.iter().map(|pod| pod["metadata"]["name"].clone()).collect())
    }

    /// Waits until `user` is, or is not, `allowed` a request with these resource attributes.
    pub async fn wait_access(&self, user: &str, request: Value, allowed: bool) -> Result<()> {
        let kind = Kind::new("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");
        wait_for(&format!("{user} to be allowed {request}: {allowed}"), PATIENCE, || async {
            let review = json!({"spec": {"user": user, "resourceAttributes": request}});
            let status = self.sandbox.objects(kind).create(review).await?["status"].take();
            ensure!(status["allowed"] == allowed, "{status}");
            Ok(())
        })
        .await
    }
}
