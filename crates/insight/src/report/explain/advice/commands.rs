//! Commands to paste into a shell.

use crate::report::{ObjectKind, Reference};
use serde_json::json;
use tollgate_api::crd::listed;
use tollgate_api::names::annotation;
use tollgate_core::limits::quota::{Limit, QuotaKey, QuotaKind};

/// One word to the shell, whatever it holds.
fn word(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

fn object(kind: &str, name: &str, namespace: Option<&str>) -> String {
    let within = namespace.map(|namespace| format!(" -n {}", word(namespace))).unwrap_or_default();
    format!("{}{within}", word(&format!("{kind}/{name}")))
}

fn quota(key: &QuotaKey) -> String {
    let kind = match key.kind {
        QuotaKind::Native => "resourcequota",
        QuotaKind::OpenShift => "clusterresourcequota",
        _ => Reference::from(key).kind.short(),
    };
    object(kind, &key.name, key.namespace.as_deref().filter(|_| !key.is_default()))
}

pub(super) fn set_limits(key: &QuotaKey, limits: &[Limit]) -> String {
    let spec = match key.kind {
        _ if key.is_default() => json!({"eachNamespace": listed(limits)}),
        QuotaKind::Cluster | QuotaKind::OpenShift => json!({"quota": {"hard": listed(limits)}}),
        _ => json!({"hard": listed(limits)}),
    };
    format!("kubectl patch {} --type merge -p {}", quota(key), word(&json!({"spec": spec}).to_string()))
}

pub(super) fn let_pass(key: &QuotaKey) -> String {
    format!("kubectl annotate {} --overwrite {}=BestEffort", quota(key), annotation::ORDER)
}

/// `None` for a kind that cannot be stopped without loss.
pub(super) fn stop(Reference { namespace, kind, name }: &Reference) -> Option<String> {
    let it = || object(kind.short(), name, Some(namespace));
    match kind {
        ObjectKind::Pod | ObjectKind::Vmi => Some(format!("kubectl delete {}", it())),
        ObjectKind::Deployment | ObjectKind::StatefulSet => Some(format!("kubectl scale {} --replicas 0", it())),
        ObjectKind::Job => Some(format!(r#"kubectl patch {} --type merge -p '{{"spec":{{"suspend":true}}}}'"#, it())),
        ObjectKind::Vm => Some(format!("virtctl stop {} -n {}", word(name), word(namespace))),
        _ => None,
    }
}
