//! The sandbox's users, with their tokens and kubeconfigs.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use kube::{Client, Config};
use ring::rand::{SystemRandom, generate};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

/// A user of the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Identity {
    /// In `system:masters`.
    Admin,
    /// Has ClusterRole `admin` in each namespace that the sandbox makes.
    Tenant,
    /// Has ClusterRole `view` in each namespace that the sandbox makes.
    Viewer,
    /// Bound to `cluster-admin` until [`Sandbox::set_role`](crate::Sandbox::set_role) says otherwise.
    Tollgate,
    KubeVirt,
    Cdi,
    /// The kubelet of the real node, or of every fake one.
    Node,
    /// Authenticated, with no rights.
    Nobody,
    ControllerManager,
    Scheduler,
    /// kube-proxy, on a real node.
    Proxy,
}

impl Identity {
    pub(crate) const ALL: [Self; 11] = [
        Self::Admin,
        Self::Tenant,
        Self::Viewer,
        Self::Tollgate,
        Self::KubeVirt,
        Self::Cdi,
        Self::Node,
        Self::Nobody,
        Self::ControllerManager,
        Self::Scheduler,
        Self::Proxy,
    ];

    /// The name that RBAC and webhooks see.
    pub fn user(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Tenant => "tenant",
            Self::Viewer => "viewer",
            Self::Tollgate => "tollgate",
            Self::KubeVirt => "system:serviceaccount:kubevirt:kubevirt-controller",
            Self::Cdi => "system:serviceaccount:cdi:cdi-sa",
            Self::Node => "system:node:sandbox",
            Self::Nobody => "nobody",
            Self::ControllerManager => "system:kube-controller-manager",
            Self::Scheduler => "system:kube-scheduler",
            Self::Proxy => "system:kube-proxy",
        }
    }

    fn groups(self) -> &'static str {
        match self {
            Self::Admin => "system:masters",
            Self::KubeVirt => "system:serviceaccounts,system:serviceaccounts:kubevirt",
            Self::Cdi => "system:serviceaccounts,system:serviceaccounts:cdi",
            Self::Node => "system:nodes",
            _ => "system:authenticated",
        }
    }

    /// A short name for files and role bindings.
    pub(crate) fn slug(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(crate) fn kubeconfig_name(self) -> String {
        format!("{}.kubeconfig", self.slug())
    }
}

/// Bearer tokens, which unlike client certificates pass through a proxy that ends TLS.
pub(crate) struct Credentials {
    ca_bundle: String,
    tokens: HashMap<Identity, String>,
}

impl Credentials {
    /// Also writes the API server's token file and everyone's kubeconfig to `folder`.
    pub fn generate(folder: &Path, server: &str, ca_bundle: &str) -> Result<Self> {
        let mut credentials = Self { ca_bundle: ca_bundle.into(), tokens: HashMap::new() };
        let mut table = String::new();
        for identity in Identity::ALL {
            let secret = generate::<[u8; 24]>(&SystemRandom::new())
                .map_err(|_| anyhow!("the system gives no random numbers"))?;
            let token = BASE64_URL_SAFE_NO_PAD.encode(secret.expose());
            table += &format!("{token},{},{},\"{}\"\n", identity.user(), identity.slug(), identity.groups());
            credentials.tokens.insert(identity, token);
            fs::write(folder.join(identity.kubeconfig_name()), credentials.kubeconfig(identity, server).to_string())?;
        }
        fs::write(folder.join("tokens.csv"), table)?;
        Ok(credentials)
    }

    pub fn kubeconfig(&self, identity: Identity, server: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": {"server": server, "certificate-authority-data": self.ca_bundle}}],
            "users": [{"name": identity.slug(), "user": {"token": self.tokens[&identity]}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": identity.slug()}}],
            "current-context": "sandbox",
        })
    }

    pub fn config(&self, identity: Identity, server: &str) -> Result<Config> {
        // Built by hand, since loading a kubeconfig would also pick up the user's HTTPS_PROXY.
        let mut config = Config::new(server.parse()?);
        let pem = BASE64_STANDARD.decode(&self.ca_bundle)?;
        config.root_cert = Some(vec![CertificateDer::from_pem_slice(&pem)?.to_vec()]);
        config.auth_info.token = Some(self.tokens[&identity].clone().into());
        // Tests must see a 429 or a 503, not a long pause.
        config.default_retry = false;
        Ok(config)
    }

    pub fn client(&self, identity: Identity, server: &str) -> Result<Client> {
        Ok(self.config(identity, server)?.try_into()?)
    }
}
