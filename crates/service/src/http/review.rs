//! AdmissionReview, as far as Tollgate reads and writes it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::settings::{Config, Trusted};
use tollgate_core::Name;
use tollgate_core::engine::RetryCause;

#[derive(Deserialize)]
pub struct Review<'a> {
    #[serde(borrow)]
    pub request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    pub uid: String,
    pub operation: Operation,
    #[serde(default)]
    pub resource: Resource,
    #[serde(default)]
    pub sub_resource: Name,
    #[serde(default)]
    pub namespace: Name,
    #[serde(default)]
    pub user_info: User,
    #[serde(default)]
    pub dry_run: bool,
    #[serde(default, borrow)]
    object: Option<&'a RawValue>,
    #[serde(default, borrow)]
    old_object: Option<&'a RawValue>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub resource: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
    pub groups: Vec<Name>,
    pub extra: BTreeMap<Name, Vec<Name>>,
}

impl Request<'_> {
    pub fn object(&self) -> &str {
        self.object.map_or("null", RawValue::get)
    }

    pub fn old_object(&self) -> &str {
        self.old_object.map_or("null", RawValue::get)
    }

    pub fn is_from(&self, users: &Trusted) -> bool {
        users.contains(&self.user_info.username)
    }

    pub fn is_from_kubevirt_or_cdi(&self, config: &Config) -> bool {
        self.is_from(&config.trusted_kubevirt) || self.is_from(&config.trusted_cdi)
    }

    /// Whether it comes from this part of kube-controller-manager, with or without an account of its own.
    pub fn is_from_controller(&self, account: &str) -> bool {
        let user = self.user_info.username.as_str();
        user == "system:kube-controller-manager"
            || user.strip_prefix("system:serviceaccount:kube-system:") == Some(account)
    }
}

#[derive(Debug, Default)]
pub struct Allowed {
    patch: Vec<Value>,
    pub warnings: Vec<String>,
}

#[derive(Debug)]
pub enum Denied {
    /// The object is wrong. Names the field.
    Invalid(String),
    BadRequest(String),
    Forbidden(String),
    /// In native quota's words, which other controllers look for.
    Exceeded(String),
    Retry(RetryCause),
    /// As `Retry`, in these words.
    Unavailable(String),
}

pub type Reply = Result<Allowed, Denied>;

impl Allowed {
    pub fn add(&mut self, path: &str, value: impl Serialize) {
        self.patch.push(json!({"op": "add", "path": path, "value": value}));
    }

    /// Sets or removes an annotation, in the patch and in `meta`.
    pub fn annotate(&mut self, meta: &mut Meta, key: &'static str, value: Option<&str>) {
        let path = format!("/metadata/annotations/{}", key.replace('/', "~1"));
        match value {
            _ if meta.annotation(key) == value => {}
            Some(value) if meta.annotations.is_empty() => self.add("/metadata/annotations", json!({key: value})),
            Some(value) => self.add(&path, value),
            None => self.patch.push(json!({"op": "remove", "path": path})),
        }
        match value {
            Some(value) => meta.annotations.insert(key.into(), value.into()),
            None => meta.annotations.remove(key),
        };
    }
}

fn unavailable(why: impl std::fmt::Display) -> Value {
    let (message, details) = (format!("{why}; try again shortly"), json!({"retryAfterSeconds": 1}));
    json!({"code": 503, "reason": "ServiceUnavailable", "message": message, "details": details})
}

pub fn encode(uid: &str, reply: &Reply) -> String {
    let mut response = json!({"uid": uid, "allowed": reply.is_ok()});
    match reply {
        Ok(Allowed { patch, warnings }) => {
            if !patch.is_empty() {
                response["patchType"] = "JSONPatch".into();
                response["patch"] = BASE64_STANDARD.encode(json!(patch).to_string()).into();
            }
            if !warnings.is_empty() {
                response["warnings"] = json!(warnings);
            }
        }
        Err(Denied::Invalid(message)) => {
            response["status"] = json!({"code": 422, "reason": "Invalid", "message": message})
        }
        Err(Denied::BadRequest(message)) => {
            response["status"] = json!({"code": 400, "reason": "BadRequest", "message": message})
        }
        Err(Denied::Forbidden(message) | Denied::Exceeded(message)) => {
            response["status"] = json!({"code": 403, "reason": "Forbidden", "message": message});
        }
        Err(Denied::Retry(cause)) => response["status"] = unavailable(cause),
        Err(Denied::Unavailable(why)) => response["status"] = unavailable(why),
    }
    format!(r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{response}}}"#)
}
