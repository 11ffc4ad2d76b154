//! What a `HyperConverged` object asks for.

use super::{AAQ_NAME, KIND, MANAGED_BY, US};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tollgate_api::crd::aaq::{
    AaqSpec, CertConfig, CertLife, Configuration, NoSettings, PullPolicy, TlsProfile, TlsProfileType, VmiCalculator,
};
use tollgate_api::kind::Kind;
use tollgate_api::view::decode;
use tollgate_api::view::settings::Installation;
use tollgate_core::error::FieldError;

/// Where a setting may be under `spec`: in `v1`, then in `v1beta1`, then under an earlier name. The first that is set
/// counts. The object's version is not asked, since without HCO's webhook nothing converts between the layouts.
type Places = &'static [&'static str];

const ENABLE: Places = &[
    "deployment.applicationAwareConfig.enable",
    "enableApplicationAwareQuota",
    "featureGates.enableApplicationAwareQuota",
];
const PRICING: Places =
    &["deployment.applicationAwareConfig.vmiCalcConfigName", "applicationAwareConfig.vmiCalcConfigName"];
const SELECTOR: Places =
    &["deployment.applicationAwareConfig.namespaceSelector", "applicationAwareConfig.namespaceSelector"];
const CLUSTER_QUOTAS: Places = &[
    "deployment.applicationAwareConfig.allowApplicationAwareClusterResourceQuota",
    "applicationAwareConfig.allowApplicationAwareClusterResourceQuota",
    "applicationAwareConfig.enableClusterAppsResourceQuota",
];
const CERTIFICATES: Places = &["security.certConfig", "certConfig"];
const TLS: Places = &["security.tlsSecurityProfile", "tlsSecurityProfile"];
const INFRA: Places = &["deployment.nodePlacements.infra", "infra.nodePlacement"];
const WORKLOAD: Places = &["deployment.nodePlacements.workload", "workloads.nodePlacement"];

/// The spec of the `AAQ`, or none if the object switches it off. An error names the field at fault.
pub fn spec(object: &Value) -> Result<Option<AaqSpec>, FieldError> {
    let source = Source(object);
    if source.read(ENABLE)? != Some(true) {
        return Ok(None);
    }
    let certificates: CertConfig = source.read(CERTIFICATES)?.unwrap_or_default();
    let intermediate = || TlsProfile {
        r#type: Some(TlsProfileType::Intermediate),
        intermediate: Some(NoSettings {}),
        ..TlsProfile::default()
    };
    let spec = AaqSpec {
        namespace_selector: source.read(SELECTOR)?,
        configuration: Some(Configuration {
            vmi_calculator_configuration: Some(VmiCalculator {
                config_name: source.read(PRICING)?.unwrap_or_default(),
            }),
            allow_application_aware_cluster_resource_quota: source.read(CLUSTER_QUOTAS)?.filter(|allowed| *allowed),
            sidecar_evaluators: None,
        }),
        cert_config: Some(CertConfig {
            ca: Some(life(certificates.ca, "48h0m0s", "24h0m0s")),
            server: Some(life(certificates.server, "24h0m0s", "12h0m0s")),
        }),
        image_pull_policy: Some(PullPolicy::IfNotPresent),
        infra: source.read(INFRA)?,
        workload: source.read(WORKLOAD)?,
        priority_class: Some("kubevirt-cluster-critical".into()),
        tls_security_profile: Some(source.read(TLS)?.unwrap_or_else(intermediate)),
    };
    Installation::read(&spec, "").map_err(|error| source.in_own_terms(error))?;
    Ok(Some(spec))
}

/// The whole `AAQ`.
pub fn object(spec: &AaqSpec) -> Value {
    json!({
        "apiVersion": Kind::AAQ.api_version(),
        "kind": Kind::AAQ.kind,
        "metadata": {"name": AAQ_NAME, "labels": {MANAGED_BY: US}},
        "spec": spec,
    })
}

fn life(written: Option<CertLife>, duration: &str, renew_before: &str) -> CertLife {
    let written = written.unwrap_or_default();
    CertLife {
        duration: written.duration.or_else(|| Some(duration.into())),
        renew_before: written.renew_before.or_else(|| Some(renew_before.into())),
    }
}

struct Source<'a>(&'a Value);

impl Source<'_> {
    /// The first of `places` that is set: its whole path, and its value.
    fn find(&self, places: Places) -> Result<Option<(String, &Value)>, FieldError> {
        for place in places {
            let (mut path, mut value) = (String::from("spec"), &self.0["spec"]);
            for field in place.split('.') {
                // A misshapen parent must not read as "off". But `v1` has made a list of the feature gates.
                if !(value.is_object() || value.is_null() || value.is_array() && path == "spec.featureGates") {
                    return Err(FieldError::new(path, "must be an object"));
                }
                (path, value) = (format!("{path}.{field}"), &value[field]);
            }
            if !value.is_null() {
                return Ok(Some((path, value)));
            }
        }
        Ok(None)
    }

    fn read<T: DeserializeOwned>(&self, places: Places) -> Result<Option<T>, FieldError> {
        let Some((path, value)) = self.find(places)? else { return Ok(None) };
        decode(&value.to_string()).map(Some).map_err(|FieldError { field, problem }| match field.as_str() {
            "." => FieldError { field: path, problem },
            inner => FieldError { field: format!("{path}.{inner}"), problem },
        })
    }

    /// Turns a complaint about a field of the `AAQ` into one about the field that it came from.
    fn in_own_terms(&self, complaint: FieldError) -> FieldError {
        let fields = [
            ("spec.namespaceSelector", SELECTOR),
            ("spec.certConfig", CERTIFICATES),
            ("spec.tlsSecurityProfile", TLS),
            ("spec.infra", INFRA),
            ("spec.workload", WORKLOAD),
        ];
        let translated = fields.into_iter().find_map(|(field, places)| {
            let (rest, (path, _)) = (complaint.field.strip_prefix(field)?, self.find(places).ok()??);
            Some(FieldError::new(format!("{path}{rest}"), &complaint.problem))
        });
        translated.unwrap_or_else(|| {
            FieldError::new("spec", format!("the AAQ that this {KIND} asks for is invalid: {complaint}"))
        })
    }
}
