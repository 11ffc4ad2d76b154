//! AdmissionReview, as far as Tollgate reads and writes it.

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusDetails};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::settings::{Config, Trusted};
use tollgate_core::Name;
use tollgate_core::admission::request::RetryCause;
use tollgate_core::error::FieldError;
use tollgate_core::policy::edits::{Editor, ForbiddenEdit};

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
    pub group: Name,
    pub resource: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
    pub uid: Option<String>,
    pub groups: Vec<Name>,
    pub extra: BTreeMap<String, Vec<String>>,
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

    /// `is_maker` says that it comes from the trusted controller that makes such objects.
    pub fn editor(&self, is_maker: bool) -> Editor {
        match self.is_from_garbage_collector() {
            _ if is_maker => Editor::Maker,
            true => Editor::GarbageCollector,
            false => Editor::Other,
        }
    }

    pub fn is_from_garbage_collector(&self) -> bool {
        self.is_from_controller("generic-garbage-collector")
    }

    /// Whether it comes from this part of kube-controller-manager, with or without an account of its own.
    pub fn is_from_controller(&self, account: &str) -> bool {
        let user = self.user_info.username.as_str();
        user == "system:kube-controller-manager"
            || user.strip_prefix("system:serviceaccount:kube-system:") == Some(account)
    }
}

/// One operation of a JSON patch.
#[derive(Debug, Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Edit {
    Add { path: String, value: Value },
    Replace { path: String, value: Value },
    Remove { path: String },
}

#[derive(Debug, Default)]
pub struct Allowed {
    patch: Vec<Edit>,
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
        self.patch.push(Edit::Add { path: path.into(), value: json!(value) });
    }

    pub fn replace(&mut self, path: &str, value: impl Serialize) {
        self.patch.push(Edit::Replace { path: path.into(), value: json!(value) });
    }

    /// Names an object as the API server would, since a proof must cover the name.
    pub fn ensure_name(&mut self, meta: &mut Meta) {
        const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        if meta.name.is_empty() && !meta.generate_name.is_empty() {
            let suffix: String =
                (0..5).filter_map(|_| fastrand::choice(LETTERS)).map(|letter| char::from(*letter)).collect();
            meta.name = format!("{}{suffix}", &meta.generate_name[..meta.generate_name.floor_char_boundary(58)]).into();
            self.add("/metadata/name", &meta.name);
        }
    }

    /// Sets or removes an annotation, in the patch and in `meta`.
    pub fn annotate(&mut self, meta: &mut Meta, key: &'static str, value: Option<&str>) {
        if meta.annotation(key) == value {
            return;
        }
        let path = format!("/metadata/annotations/{}", key.replace('/', "~1"));
        match value {
            Some(value) if meta.annotations.is_empty() => self.add("/metadata/annotations", json!({key: value})),
            Some(value) => self.add(&path, value),
            None => self.patch.push(Edit::Remove { path }),
        }
        match value {
            Some(value) => meta.annotations.insert(key.into(), value.into()),
            None => meta.annotations.remove(key),
        };
    }
}

impl From<FieldError> for Denied {
    fn from(error: FieldError) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl From<ForbiddenEdit> for Denied {
    fn from(edit: ForbiddenEdit) -> Self {
        Self::Forbidden(edit.to_string())
    }
}

impl From<Denied> for Status {
    fn from(denied: Denied) -> Self {
        let (code, reason, message) = match denied {
            Denied::Invalid(message) => (422, "Invalid", message),
            Denied::BadRequest(message) => (400, "BadRequest", message),
            Denied::Forbidden(message) | Denied::Exceeded(message) => (403, "Forbidden", message),
            Denied::Retry(cause) => return Denied::Unavailable(cause.to_string()).into(),
            Denied::Unavailable(why) => (503, "ServiceUnavailable", format!("{why}; try again shortly")),
        };
        let details = (code == 503).then(|| StatusDetails { retry_after_seconds: Some(1), ..StatusDetails::default() });
        Self { code: Some(code), reason: Some(reason.into()), message: Some(message), details, ..Self::default() }
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<ByteString>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
}

pub fn encode(uid: &str, reply: Reply) -> serde_json::Result<String> {
    let response = match reply {
        Ok(Allowed { patch, warnings }) => {
            let patch = if patch.is_empty() { None } else { Some(ByteString(serde_json::to_vec(&patch)?)) };
            Response {
                uid,
                allowed: true,
                patch_type: patch.as_ref().map(|_| "JSONPatch"),
                patch,
                warnings,
                status: None,
            }
        }
        Err(denied) => Response { uid, status: Some(denied.into()), ..Response::default() },
    };
    let response = serde_json::to_string(&response)?;
    Ok(format!(r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{response}}}"#))
}
