//! The kinds that a view reads, and what it means to be without one.

use http::StatusCode;
use serde::Serialize;
use tollgate_api::kind::Kind;
use tollgate_api::kinds::row::{Row, Views};
use tollgate_api::kinds::{self, KINDS};
use tollgate_kube::ApiError;
use tollgate_kube::Source;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Forbidden,
    /// The cluster does not have it.
    Absent,
    Failed(String),
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub kind: Kind,
    pub cause: Cause,
}

/// The rows of the kinds that a view of one namespace, or of all, reads. Any kind may be absent.
pub(super) fn of(namespace: Option<&str>, own_namespace: &str) -> Vec<(Row, Source)> {
    let own = if namespace.is_some() { Views::OfOneNamespace } else { Views::OfTheCluster };
    let rows = KINDS.iter().filter(|row| row.views == Views::All || row.views == own);
    rows.map(|row| (*row, Source::of_row(row, namespace.unwrap_or_default(), own_namespace).optional())).collect()
}

impl Gap {
    /// `None` for an add-on that is not installed, which is the same as there being none of its objects.
    pub(super) fn of(kind: Kind, error: &ApiError) -> Option<Self> {
        let cause = if error.is(StatusCode::FORBIDDEN) {
            Cause::Forbidden
        } else if error.is(StatusCode::NOT_FOUND) {
            Cause::Absent
        } else {
            Cause::Failed(error.to_string())
        };
        (cause != Cause::Absent || [Kind::QUOTA, Kind::SECRET, Kind::NAMESPACE].contains(&kind))
            .then_some(Self { kind, cause })
    }

    /// What a view does without it.
    pub fn effect(&self) -> &'static str {
        match kinds::row(self.kind) {
            _ if self.kind == Kind::SECRET => "proofs that KubeVirt or CDI made an object are believed unchecked",
            Some(row) => row.without_it,
            // Only `preflight` reads other kinds.
            None if self.kind.plural == "limitranges" => {
                "a pod that would get a default limit may be listed as refused"
            }
            None => "templates of this kind are not looked at",
        }
    }
}

impl Serialize for Gap {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Written<'a> {
            resource: &'a str,
            cause: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            message: Option<&'a str>,
            effect: &'a str,
        }
        let (cause, message) = match &self.cause {
            Cause::Forbidden => ("Forbidden", None),
            Cause::Absent => ("NotFound", None),
            Cause::Failed(why) => ("Failed", Some(why.as_str())),
        };
        Written { resource: self.kind.plural, cause, message, effect: self.effect() }.serialize(to)
    }
}
