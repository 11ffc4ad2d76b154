//! One certificate authority, and one serving certificate for everything on loopback.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

pub(crate) struct Pki {
    /// The authority in PEM and then base64, as kubeconfigs and webhook configurations want it.
    pub ca_bundle: String,
    pub server: Arc<ServerConfig>,
    pub client: ClientConfig,
}

impl Pki {
    /// Also writes the files that the API server reads to `folder`.
    pub fn generate(folder: &Path, hosts: &[&str]) -> Result<Self> {
        #[allow(deprecated, reason = "loopback needs no post-quantum keys, and ring builds quickly")]
        let provider = rustls::crypto::ring::default_provider();
        // For kube's clients. This fails only if a provider is installed already.
        let _ = provider.clone().install_default();
        let provider = Arc::new(provider);

        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "sandbox-ca");
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let hosts: Vec<String> = ["127.0.0.1", "localhost"].iter().chain(hosts).map(|host| (*host).into()).collect();
        let certificate = CertificateParams::new(hosts)?.signed_by(&key, &ca)?;
        // With which the API server calls a kubelet.
        let (mut master, master_key) = (CertificateParams::default(), KeyPair::generate()?);
        master.distinguished_name.push(DnType::OrganizationName, "system:masters");
        fs::write(folder.join("client.crt"), master.signed_by(&master_key, &ca)?.pem())?;
        fs::write(folder.join("client.key"), master_key.serialize_pem())?;
        fs::write(folder.join("ca.crt"), ca.pem())?;
        let token_key = KeyPair::generate()?;

        fs::write(folder.join("serving.crt"), certificate.pem())?;
        fs::write(folder.join("serving.key"), key.serialize_pem())?;
        fs::write(folder.join("accounts.key"), token_key.serialize_pem())?;
        fs::write(folder.join("accounts.pub"), token_key.public_key_pem())?;

        let mut roots = RootCertStore::empty();
        roots.add(ca.der().clone())?;
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        Ok(Self {
            ca_bundle: BASE64_STANDARD.encode(ca.pem()),
            server: Arc::new(server),
            client: ClientConfig::builder_with_provider(provider)
                .with_safe_default_protocol_versions()?
                .with_root_certificates(roots)
                .with_no_client_auth(),
        })
    }
}
