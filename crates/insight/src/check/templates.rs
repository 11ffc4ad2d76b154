//! Whether applying a workload would change its pod template, and so replace its pods.

use super::tidy::{amount, at, items};
use serde_json::Value;
use tollgate_api::names::LAST_APPLIED;
use tollgate_core::Amount;

/// The fields that the API server fills in. Others set labels and annotations, as `kubectl rollout restart` does.
const FILLED_IN: [&str; 25] = [
    "annotations",
    "apiVersion",
    "defaultMode",
    "divisor",
    "dnsPolicy",
    "expirationSeconds",
    "failureThreshold",
    "hostPort",
    "imagePullPolicy",
    "optional",
    "path",
    "periodSeconds",
    "protocol",
    "pullPolicy",
    "restartPolicy",
    "schedulerName",
    "scheme",
    "serviceAccount",
    "serviceAccountName",
    "successThreshold",
    "terminationGracePeriodSeconds",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "timeoutSeconds",
    "volumeMode",
];

/// Here `false` or 0 is the same as nothing. In all other fields it is stored, and changes the template.
const UNSET_BY_ZERO: [&str; 13] = [
    "failureThreshold",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "periodSeconds",
    "readOnly",
    "stdin",
    "stdinOnce",
    "successThreshold",
    "timeoutSeconds",
    "tty",
];

/// The API server stores none of these.
fn is_blank(field: &str, value: &Value) -> bool {
    match value {
        Value::Object(members) => members.iter().all(|(field, value)| is_blank(field, value)),
        Value::Array(list) => list.is_empty(),
        _ => value.is_null() || value == "" || ((value == false || value == 0) && UNSET_BY_ZERO.contains(&field)),
    }
}

/// The API server rounds a request or limit up to thousandths.
fn millis(value: &Value) -> Option<Amount> {
    amount(value).map(|amount| amount.times(1000).whole())
}

/// Whether `stored` has all that is `written`, and besides only fields that `may_add` allows.
fn holds(stored: &Value, written: &Value, field: &str, may_add: fn(&str) -> bool) -> bool {
    match written {
        _ if is_blank(field, stored) && is_blank(field, written) => true,
        Value::Object(members) => {
            let is_same = |(name, value): (&String, &Value)| match field {
                "requests" | "limits" | "overhead" => millis(value) == millis(&stored[name]),
                _ if name == "sizeLimit" => amount(value) == amount(&stored[name]),
                _ => (is_blank(name, value) && may_add(name)) || holds(&stored[name], value, name, may_add),
            };
            let mut others = stored.as_object().into_iter().flatten().filter(|(name, _)| !members.contains_key(*name));
            members.iter().all(is_same)
                && others.all(|(name, value)| is_blank(name, value) || may_add(name) || name.ends_with("/restartedAt"))
        }
        Value::Array(list) => {
            list.len() == items(stored).len()
                && list.iter().zip(items(stored)).all(|(it, stored)| holds(stored, it, field, may_add))
        }
        _ => stored == written,
    }
}

pub fn changes(stored: &Value, written: &Value) -> bool {
    let last =
        stored["metadata"]["annotations"][LAST_APPLIED].as_str().and_then(|json| serde_json::from_str(json).ok());
    let [stored, wanted] = [stored, written].map(|workload| at(workload, "spec.template"));
    at(written, "spec.paused") != true
        && at(written, "spec.updateStrategy.type") != "OnDelete"
        && !match last {
            // kubectl removes only what it has set itself.
            Some(last) => {
                holds(stored, wanted, "", |_| true) && holds(wanted, at(&last, "spec.template"), "", |_| true)
            }
            None => holds(stored, wanted, "", |field| FILLED_IN.contains(&field)),
        }
}
