//! Reads an object as the API server would take it, refuses bad quantities, and warns of likely slips.

use super::input::Document;
use super::report::{BadInput, Warning};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use std::fmt::Write;
use tollgate_api::view::{Number, decode};
use tollgate_core::{Amount, Resource};

const QUANTITY_LISTS: [&str; 8] = ["requests", "limits", "hard", "default", "defaultRequest", "max", "min", "podFixed"];
const TEXT_MAPS: [&str; 5] = ["labels", "annotations", "matchLabels", "nodeSelector", "parameters"];

/// Finding the line of each takes a pass over the object.
const MAX_SLIPS_IN_ONE: usize = 20;

struct Walk<'a> {
    slips: usize,
    document: &'a Document,
    path: String,
    warnings: &'a mut Vec<Warning>,
}

/// The object with no nulls, and with quantities that all can be read.
pub fn read(document: &Document, warnings: &mut Vec<Warning>) -> Result<Value, BadInput> {
    let mut value: Value = decode(document.json()).map_err(|why| document.bad_field("", &why))?;
    Walk { slips: 0, document, path: String::new(), warnings }.value("", &mut value)?;
    Ok(value)
}

/// Decodes the part of `document` that stands at `path`. An absent part reads as an empty one.
pub fn part<T: DeserializeOwned>(document: &Document, path: &str, value: &Value) -> Result<T, BadInput> {
    let empty = Value::Object(Map::new());
    let value = if value.is_null() { &empty } else { value };
    T::deserialize(value).or_else(|_| decode(&value.to_string())).map_err(|why| document.bad_field(path, &why))
}

/// What stands at a dotted path.
pub fn at<'v>(value: &'v Value, path: &str) -> &'v Value {
    path.split('.').filter(|key| !key.is_empty()).fold(value, |value, key| &value[key])
}

/// Sets what stands at a path, and makes objects on the way.
pub fn set(value: &mut Value, path: &[&str], new: impl Into<Value>) {
    let slot = path.iter().fold(value, |value, key| {
        if !value.is_object() {
            *value = Value::Object(Map::new());
        }
        &mut value[*key]
    });
    *slot = new.into();
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn amount(value: &Value) -> Option<Amount> {
    Number::deserialize(value).ok().map(|number| number.0)
}

impl Walk<'_> {
    fn within(
        &mut self,
        step: impl std::fmt::Display,
        visit: impl FnOnce(&mut Self) -> Result<(), BadInput>,
    ) -> Result<(), BadInput> {
        let length = self.path.len();
        let _ = write!(self.path, "{step}");
        let outcome = visit(self);
        self.path.truncate(length);
        outcome
    }

    fn bad(&self, cause: &str) -> BadInput {
        self.document.bad(self.path.trim_start_matches('.'), cause)
    }

    fn warn(&mut self, message: &str) {
        self.slips += 1;
        if self.slips <= MAX_SLIPS_IN_ONE {
            self.warnings.push(self.document.warn(self.path.trim_start_matches('.'), message));
        } else if self.slips == MAX_SLIPS_IN_ONE + 1 {
            self.warnings.push(self.document.warn("", "it has more likely slips than are listed"));
        }
    }

    fn value(&mut self, key: &str, value: &mut Value) -> Result<(), BadInput> {
        match value {
            // A LimitRange's `limits` and a ResourceClaim's `requests` are lists of rules, and not of quantities.
            Value::Array(_) if ["limits", "requests"].contains(&key) => self.value("rules", value),
            Value::Array(list) => (list.iter_mut().enumerate())
                .try_for_each(|(index, item)| self.within(format_args!("[{index}]"), |walk| walk.value(key, item))),
            Value::Object(members) if TEXT_MAPS.contains(&key) && !members.values().any(Value::is_object) => {
                members.values_mut().filter(|text| text.is_null()).for_each(|text| *text = "".into());
                Ok(())
            }
            Value::Object(members) => {
                members.retain(|_, member| key == "hard" || !member.is_null());
                members.iter_mut().try_for_each(|(name, member)| {
                    self.within(format_args!(".{name}"), |walk| walk.member(key, name, member))
                })
            }
            _ => Ok(()),
        }
    }

    fn member(&mut self, parent: &str, name: &str, value: &mut Value) -> Result<(), BadInput> {
        match (parent, name) {
            (_, "managedFields" | "status" | "ownerReferences") => Ok(()),
            _ if QUANTITY_LISTS.contains(&parent) => self.quantity(parent, name, value),
            ("memory", "guest") => self.quantity(parent, parent, value),
            // Each of these would make a container look free.
            ("resources", _) if !["requests", "limits", "claims", "overcommitGuestOverhead"].contains(&name) => {
                Err(self.bad("unknown field; amounts go under requests or limits"))
            }
            ("containers" | "initContainers", "resource" | "Resources" | "requests" | "limits") => {
                Err(self.bad("unknown field; amounts go under resources.requests or resources.limits"))
            }
            ("spec", "replica" | "Replicas") => Err(self.bad("unknown field; did you mean replicas?")),
            _ => self.value(name, value),
        }
    }

    fn quantity(&mut self, list: &str, name: &str, value: &mut Value) -> Result<(), BadInput> {
        if list == "hard" && value.as_str().map_or(value.is_null(), |text| text.trim().is_empty()) {
            return Err(self.bad("is blank; give an amount, or remove the line to have no such limit"));
        }
        let amount = Number::deserialize(&*value).map_err(|error| self.bad(&error.to_string()))?.0;
        if amount < Amount::ZERO {
            return Err(self.bad("must not be negative"));
        }
        let (written, resource) = (text(value), Resource::named(name));
        let is_cpu = name.strip_suffix("/vmi").unwrap_or(name).rsplit('.').next() == Some("cpu");
        if resource.is_bytes() && amount > Amount::ZERO && amount < Amount::units(1 << 20) {
            match written.strip_suffix('m') {
                Some(number) => self.warn(&format!("{written} is in thousandths of a byte; did you mean {number}Mi?")),
                None if written.ends_with(char::is_alphabetic) => {}
                None => self.warn(&format!("{} is in bytes; did you mean a unit such as Mi or Gi?", amount.ceil())),
            }
        } else if is_cpu && written.ends_with(['M', 'G', 'i']) && amount > Amount::ZERO {
            let number = written.trim_end_matches(char::is_alphabetic);
            self.warn(&format!("{written} is {} CPUs; did you mean {number}m or {number}?", amount.ceil()));
        }
        // The schema of a custom resource has integers and strings only. Native kinds take any number, and so do ours.
        let group = &self.document.id.group;
        let is_custom = group.ends_with("kubevirt.io") && group != tollgate_api::kind::Kind::QUOTA.group;
        if value.is_number() && !value.is_i64() {
            if is_custom {
                self.warn(&format!("the API server refuses a bare {value} here; write \"{value}\""));
            }
            if list == "hard" {
                *value = amount.to_string().into();
            }
        }
        Ok(())
    }
}
