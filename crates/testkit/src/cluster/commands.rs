//! The command lines of the control plane. Paths are relative to the sandbox's folder.

use std::net::SocketAddr;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::Identity;
use crate::Binaries;

/// In the sandbox's folder.
pub(crate) const EGRESS_SOCKET: &str = "egress.sock";

/// No node lifecycle controller: fake nodes send no heartbeats, and it would evict their pods.
const CONTROLLERS: [&str; 16] = [
    "clusterrole-aggregation",
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbagecollector",
    "job",
    "namespace",
    "persistentvolume-binder",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "resourceclaim-controller",
    "resourcequota",
    "serviceaccount",
    "statefulset",
];

pub(super) struct Commands<'a> {
    pub binaries: &'a Binaries,
    pub folder: &'a Path,
    pub etcd: SocketAddr,
    pub etcd_peer: SocketAddr,
    pub api_server: SocketAddr,
    /// Spend memory to save CPU.
    pub thrifty: bool,
}

impl Commands<'_> {
    pub fn etcd(&self, durable_in: Option<&Path>) -> Command {
        let mut command = self.command(&self.binaries.etcd);
        command
            .arg("--data-dir")
            .arg(durable_in.unwrap_or(Path::new("etcd")))
            .args(durable_in.is_none().then_some("--unsafe-no-fsync"))
            .args(["--logger=zap", "--log-level=warn"])
            // A lone member elects itself after one timeout.
            .args(["--heartbeat-interval=50", "--election-timeout=250"])
            .arg(format!("--listen-client-urls=http://{}", self.etcd))
            .arg(format!("--advertise-client-urls=http://{}", self.etcd))
            .arg(format!("--listen-peer-urls=http://{}", self.etcd_peer))
            .arg(format!("--initial-advertise-peer-urls=http://{}", self.etcd_peer))
            .arg(format!("--initial-cluster=default=http://{}", self.etcd_peer));
        // etcd 3.4 refuses to start on Arm without this.
        if cfg!(target_arch = "aarch64") {
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        command
    }

    /// Sends the API server's calls to Services to the [`Kubelet`](crate::Kubelet). Calls to URLs go direct.
    pub fn write_egress_configuration(&self) -> std::io::Result<()> {
        let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": EGRESS_SOCKET}}});
        let configuration = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        });
        std::fs::write(self.folder.join("egress.json"), configuration.to_string())
    }

    pub fn api_server(&self) -> Command {
        let mut command = self.command(&self.binaries.api_server);
        command
            .arg(format!("--etcd-servers=http://{}", self.etcd))
            .arg(format!("--secure-port={}", self.api_server.port()))
            .args([
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                // A loopback address is not a valid endpoint.
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=10.96.0.0/16",
                "--tls-cert-file=serving.crt",
                "--tls-private-key-file=serving.key",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-account-key-file=accounts.pub",
                "--service-account-signing-key-file=accounts.key",
                "--egress-selector-config-file=egress.json",
                "--allow-privileged",
                // Only the node lifecycle controller would remove that taint.
                "--disable-admission-plugins=TaintNodesByCondition",
            ]);
        command
    }

    pub fn controller_manager(&self) -> Command {
        let mut command = self.client(&self.binaries.controller_manager, Identity::ControllerManager);
        command.arg("--use-service-account-credentials").arg(format!("--controllers={}", CONTROLLERS.join(",")));
        command
    }

    pub fn scheduler(&self) -> Command {
        self.client(&self.binaries.scheduler, Identity::Scheduler)
    }

    fn client(&self, program: &Path, identity: Identity) -> Command {
        let mut command = self.command(program);
        command.arg(format!("--kubeconfig={}", identity.kubeconfig_name())).args([
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]);
        command
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        // The user's ETCD_* and proxy variables must not reach the control plane.
        command.current_dir(self.folder).env_clear().env("TMPDIR", self.folder);
        if self.thrifty {
            // Several control planes share the cores, so a second thread of Go's would mostly look for work.
            command.envs([("GOMAXPROCS", "1"), ("GOGC", "800"), ("GOMEMLIMIT", "2GiB")]);
        }
        command
    }
}
