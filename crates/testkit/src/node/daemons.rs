//! The command lines and configuration files of a real node. Paths are relative to its folder, and all ports are fixed.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::{RealNode, RealNodeOptions};

pub(super) const ADDRESS: &str = "10.200.0.1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Daemon {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
    Containerd,
    Kubelet,
    Proxy,
}

impl Daemon {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Containerd => "containerd",
            Self::Kubelet => "kubelet",
            Self::Proxy => "kube-proxy",
        }
    }

    pub(super) fn flags(self, options: RealNodeOptions) -> impl Iterator<Item = &'static str> {
        let flags = match self {
            Self::Etcd => {
                "--data-dir=/var/lib/etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:2379
                 --advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380"
            }
            Self::ApiServer => {
                "--etcd-servers=http://127.0.0.1:2379 --bind-address=10.200.0.1 --advertise-address=10.200.0.1
                 --service-cluster-ip-range=10.96.0.0/24 --tls-cert-file=serving.crt --tls-private-key-file=serving.key
                 --client-ca-file=ca.crt --token-auth-file=tokens.csv --authorization-mode=Node,RBAC
                 --enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement
                 --admission-control-config-file=admission.json --service-account-issuer=https://kubernetes.default.svc
                 --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
                 --kubelet-client-certificate=client.crt --kubelet-client-key=client.key
                 --kubelet-certificate-authority=ca.crt --kubelet-preferred-address-types=InternalIP"
            }
            Self::ControllerManager => {
                "--kubeconfig=controllermanager.kubeconfig --leader-elect=false --secure-port=0 --root-ca-file=ca.crt
                 --use-service-account-credentials --service-account-private-key-file=accounts.key
                 --flex-volume-plugin-dir=/run/flex"
            }
            Self::Scheduler => "--kubeconfig=scheduler.kubeconfig --leader-elect=false --secure-port=0",
            Self::Containerd => "--config=containerd.toml",
            Self::Kubelet => "--config=kubelet.json --kubeconfig=node.kubeconfig --node-ip=10.200.0.1",
            Self::Proxy => "--config=proxy.json",
        };
        let beside_fakes = match self {
            Self::ApiServer => Some("--disable-admission-plugins=TaintNodesByCondition"),
            Self::ControllerManager => Some("--controllers=*,-node-lifecycle-controller"),
            _ => None,
        };
        flags.split_whitespace().chain(beside_fakes.filter(|_| options.beside_fake_nodes))
    }
}

pub(super) fn write_files(folder: &Path, tools: &Path) -> Result<()> {
    for inner in ["lib", "log", "tmp", "cni"] {
        fs::create_dir(folder.join(inner))?;
    }
    let never =
        ["memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree"];
    let socket = folder.join("containerd.sock");
    let kubelet = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{}", socket.display()), "cgroupDriver": "cgroupfs", "failCgroupV1": false,
        "address": ADDRESS, "readOnlyPort": 0, "tlsCertFile": "serving.crt", "tlsPrivateKeyFile": "serving.key",
        "authentication": {"x509": {"clientCAFile": "ca.crt"}},
        "clusterDNS": ["10.96.0.10"], "clusterDomain": "cluster.local", "resolvConf": "",
        // It then writes no sysctl, and needs no CAP_SYS_RESOURCE.
        "protectKernelDefaults": true, "oomScoreAdj": 0, "maxOpenFiles": 4096,
        // How full the machine is must not matter.
        "evictionHard": crate::map(&never.map(|signal| (signal, "0%"))), "imageGCHighThresholdPercent": 100,
        "failSwapOn": false, "localStorageCapacityIsolation": false, "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    });
    let proxy = json!({
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration", "mode": "iptables",
        "clientConnection": {"kubeconfig": "proxy.kubeconfig"}, "hostnameOverride": RealNode::NAME, "oomScoreAdj": 0,
        "clusterCIDR": "10.244.0.0/24", "healthzBindAddress": "127.0.0.1:10256", "iptables": {"localhostNodePorts": false},
        // By default it would resize the table of the whole machine.
        "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    });
    let restricted = json!({
        "apiVersion": "pod-security.admission.config.k8s.io/v1", "kind": "PodSecurityConfiguration",
        "defaults": {"enforce": "restricted"},
    });
    let admission = json!({
        "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
        "plugins": [{"name": "PodSecurity", "configuration": restricted}],
    });
    // With its state in `/run`, a reboot frees the addresses.
    let addresses = json!({
        "type": "host-local", "dataDir": "/run/cni-ipam", "ranges": [[{"subnet": "10.244.0.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}],
    });
    let network = json!({"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "ptp", "ipMasq": false, "ipam": addresses}]});
    let unwanted = ["aufs", "btrfs", "devmapper", "zfs"].map(|name| format!("io.containerd.snapshotter.v1.{name}"));
    // JSON's strings and lists are TOML's too.
    let containerd = [
        "version = 2".into(),
        format!("disabled_plugins = {}", json!([&unwanted[..], &["io.containerd.internal.v1.opt".into()]].concat())),
        format!("[grpc]\naddress = {}", json!(socket)),
        format!("[plugins.'io.containerd.grpc.v1.cri']\nsandbox_image = {}", json!(RealNode::PAUSE_IMAGE)),
        "restrict_oom_score_adj = true\ndisable_apparmor = true".into(),
        "[plugins.'io.containerd.grpc.v1.cri'.cni]".into(),
        format!("bin_dir = {}\nconf_dir = {}", json!(tools.join("usr/lib/cni")), json!(folder.join("cni"))),
    ];
    let files = [
        ("kubelet.json", kubelet.to_string()),
        ("proxy.json", proxy.to_string()),
        ("admission.json", admission.to_string()),
        ("cni/10-pods.conflist", network.to_string()),
        ("containerd.toml", containerd.join("\n")),
        ("boot.sh", include_str!("boot.sh").into()),
        ("init.sh", include_str!("init.sh").into()),
    ];
    Ok(files.into_iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?)
}
