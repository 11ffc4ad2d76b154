//! What an object adds to a quota's object counts.

use crate::check::input::Document;
use crate::check::report::BadInput;
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::{counted, devices};
use tollgate_core::Usage;
use tollgate_core::limits::followed::Followed;

/// By the convention that nearly every kind follows.
pub fn plural(kind: &str) -> String {
    let name = kind.to_ascii_lowercase();
    match name.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if name == "endpoints" => name,
        None if ["s", "x", "ch", "sh"].iter().any(|end| name.ends_with(end)) => name + "es",
        None => name + "s",
    }
}

/// `PLURAL` or `PLURAL.GROUP`.
fn resource(group: &str, kind: &str) -> String {
    Followed::counted(&plural(kind), group).to_string()
}

pub fn of_kind(group: &str, kind: &str) -> Usage {
    counted::least(&resource(group, kind))
}

/// Native quota charges a ResourceClaim for its devices as it is created.
pub fn of(document: &Document) -> Result<Usage, BadInput> {
    let (group, kind, json) = (document.id.group.as_str(), document.id.kind.as_str(), document.json());
    let usage = match (group, kind) {
        // Each is counted when it is made.
        ("", "Pod" | "PersistentVolumeClaim") => Ok(Usage::default()),
        _ if (group, kind) == (Kind::DEVICE_CLAIM.group, Kind::DEVICE_CLAIM.kind) => {
            devices::claim(&Meta::default(), json).map(|claim| claim.price.plus(&of_kind(group, kind)))
        }
        _ => counted::usage(&resource(group, kind), json),
    };
    usage.map_err(|why| document.bad_field("", &why))
}
