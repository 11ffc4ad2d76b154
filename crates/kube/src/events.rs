//! Warning events, as Tollgate writes them.

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tollgate_api::kind::Kind;
use tollgate_core::ids::ObjectRef;

/// The caller gives it a name.
pub fn warning(kind: Kind, object: &ObjectRef, reason: &str, message: &str) -> Event {
    let now = Time(jiff::Timestamp::now());
    Event {
        involved_object: ObjectReference {
            api_version: Some(kind.api_version()),
            kind: Some(kind.kind.into()),
            namespace: Some(object.namespace.to_string()),
            name: Some(object.name.to_string()),
            uid: Some(object.uid.into()),
            ..ObjectReference::default()
        },
        type_: Some("Warning".into()),
        reason: Some(reason.into()),
        message: Some(message.into()),
        source: Some(EventSource { component: Some("tollgate".into()), host: None }),
        reporting_component: Some("tollgate".into()),
        first_timestamp: Some(now.clone()),
        last_timestamp: Some(now),
        count: Some(1),
        ..Event::default()
    }
}
