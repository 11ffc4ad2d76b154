//! What a TLS profile allows, of what Tollgate can offer.

use crate::crd::aaq::{TlsProfile, TlsProfileType, TlsVersion};
use crate::view::{WithSpec, decode};
use tollgate_core::error::FieldError;

const PATH: &str = "spec.tlsSecurityProfile";

/// Cipher suites by their names in OpenSSL and their numbers at IANA.
const TLS_13: [(&str, u16); 3] =
    [("TLS_AES_128_GCM_SHA256", 0x1301), ("TLS_AES_256_GCM_SHA384", 0x1302), ("TLS_CHACHA20_POLY1305_SHA256", 0x1303)];
/// Our keys are ECDSA, so those for RSA are never chosen. A profile that has no others leaves TLS 1.3.
const TLS_12: [(&str, u16); 6] = [
    ("ECDHE-ECDSA-AES128-GCM-SHA256", 0xc02b),
    ("ECDHE-ECDSA-AES256-GCM-SHA384", 0xc02c),
    ("ECDHE-ECDSA-CHACHA20-POLY1305", 0xcca9),
    ("ECDHE-RSA-AES128-GCM-SHA256", 0xc02f),
    ("ECDHE-RSA-AES256-GCM-SHA384", 0xc030),
    ("ECDHE-RSA-CHACHA20-POLY1305", 0xcca8),
];

/// The cipher suites to offer. Each belongs to one version of TLS, so they settle the versions too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tls(Vec<u16>);

impl Default for Tls {
    fn default() -> Self {
        Self(TLS_13.iter().chain(&TLS_12).map(|(_, number)| *number).collect())
    }
}

impl Tls {
    pub(super) fn read(profile: &TlsProfile) -> Result<Self, FieldError> {
        let modern = || TLS_13.map(|(_, number)| number).to_vec();
        let implied = || {
            let custom = profile.custom.as_ref().map(|_| TlsProfileType::Custom);
            custom.or(profile.modern.as_ref().map(|_| TlsProfileType::Modern))
        };
        let custom = match profile.r#type.or_else(implied) {
            None | Some(TlsProfileType::Old | TlsProfileType::Intermediate) => return Ok(Self::default()),
            Some(TlsProfileType::Modern) => return Ok(Self(modern())),
            Some(TlsProfileType::Custom) => profile.custom.as_ref(),
        };
        let custom = custom.ok_or_else(|| FieldError::new(format!("{PATH}.custom"), "is required for type Custom"))?;
        let listed = |suites: &[(&str, u16)]| -> Vec<u16> {
            let listed = suites.iter().filter(|(name, _)| custom.ciphers.iter().any(|cipher| cipher == name));
            listed.map(|(_, number)| *number).collect()
        };
        let newest_only = custom.min_tls_version == TlsVersion::VersionTLS13;
        let (newer, older) = (listed(&TLS_13), if newest_only { Vec::new() } else { listed(&TLS_12) });
        if newer.is_empty() && older.is_empty() && !newest_only {
            let problem = format!("must have a cipher that Tollgate supports, such as {}", TLS_12[0].0);
            return Err(FieldError::new(format!("{PATH}.custom.ciphers"), problem));
        }
        // Profiles are written for Go, in which the suites of TLS 1.3 need no mention.
        Ok(Self([if newer.is_empty() { modern() } else { newer }, older].concat()))
    }

    /// From OpenShift's `APIServer`, which has a profile of the same shape in the same place as the `AAQ`.
    pub fn of_openshift(json: &str) -> Result<Self, FieldError> {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            tls_security_profile: Option<TlsProfile>,
        }
        Self::read(&decode::<WithSpec<Spec>>(json)?.spec.tls_security_profile.unwrap_or_default())
    }

    pub fn allows(&self, suite: u16) -> bool {
        self.0.contains(&suite)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn read(profile: Value) -> Result<Vec<u16>, FieldError> {
        Tls::read(&serde_json::from_value(profile).unwrap()).map(|tls| tls.0)
    }

    #[test]
    fn a_profile_narrows_the_suites() {
        let custom = |ciphers: &[&str], oldest| json!({"custom": {"ciphers": ciphers, "minTLSVersion": oldest}});
        let mixed = ["DES-CBC3-SHA", "ECDHE-ECDSA-AES256-GCM-SHA384"];
        assert_eq!(read(json!({"type": "Old"})).unwrap().len(), 9);
        assert_eq!(read(json!({"type": "Modern"})).unwrap(), [0x1301, 0x1302, 0x1303]);
        assert_eq!(read(custom(&mixed, "VersionTLS10")).unwrap(), [0x1301, 0x1302, 0x1303, 0xc02c]);
        assert_eq!(read(custom(&mixed, "VersionTLS13")).unwrap(), [0x1301, 0x1302, 0x1303]);
        assert_eq!(read(custom(&["TLS_AES_256_GCM_SHA384"], "VersionTLS12")).unwrap(), [0x1302]);
        assert!(read(custom(&["DES-CBC3-SHA"], "VersionTLS12")).unwrap_err().field.contains("custom.ciphers"));
        assert!(read(json!({"type": "Custom"})).unwrap_err().field.contains("tlsSecurityProfile.custom"));
    }
}
