//! Objects that use every field of AAQ's schemas lose nothing in our CRDs or our types.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tollgate_api::crd::aaq::Aaq;
use tollgate_api::crd::quota::{AppliedClusterQuota, ClusterQuota, NamespaceQuota};
use tollgate_testkit::{Identity, Kind, Objects, SandboxOptions, aaq_definitions, eventually};

/// Enough to use each value of the longest enum.
const VARIANTS: usize = 5;

/// A value with every field of `schema`. Variants differ in enum values, quantity notation and nulls.
fn example(schema: &Value, variant: usize) -> Value {
    if let Some(values) = schema["enum"].as_array() {
        return values[variant % values.len()].clone();
    }
    match schema["type"].as_str() {
        _ if schema["nullable"] == true && variant == VARIANTS => Value::Null,
        None => [json!("1536Mi"), json!(7)][variant % 2].clone(),
        Some("boolean") => json!(variant.is_multiple_of(2)),
        Some("integer") => json!(variant),
        Some("string") if schema["format"] == "date-time" => json!("2024-01-02T03:04:05Z"),
        Some("string") => json!("text"),
        Some("array") => json!([example(&schema["items"], variant)]),
        _ if schema["additionalProperties"].is_object() => {
            json!({"key": example(&schema["additionalProperties"], variant)})
        }
        _ => {
            let properties = schema["properties"].as_object().into_iter().flatten();
            properties.map(|(name, property)| (name.clone(), example(property, variant))).collect()
        }
    }
}

/// Fails if `copy` lacks anything of `original`. A quantity may turn from a number into its text.
fn check_kept(path: &str, original: &Value, copy: &Value) -> Result<()> {
    match original {
        Value::Object(fields) if copy.is_object() => {
            fields.iter().try_for_each(|(name, field)| check_kept(&format!("{path}.{name}"), field, &copy[name]))
        }
        Value::Array(items) => check_kept(&format!("{path}[0]"), &items[0], &copy[0]),
        Value::Number(number) if *copy == number.to_string() => Ok(()),
        _ => {
            ensure!(copy == original, "{path} was {original} and is {copy}");
            Ok(())
        }
    }
}

async fn round_trip(objects: Objects, kind: Kind, through_our_type: fn(Value) -> Result<Value>) -> Result<()> {
    let crd = aaq_definitions().into_iter().find(|crd| crd["spec"]["names"]["kind"] == kind.kind);
    let crd = crd.context("AAQ has no such kind")?;
    let version = &crd["spec"]["versions"][0];
    let fields = &version["schema"]["openAPIV3Schema"]["properties"];
    eventually(&format!("{} to be served", kind.kind), || objects.list()).await?;

    for variant in 0..=VARIANTS {
        let name = format!("variant-{variant}");
        let object = json!({"spec": example(&fields["spec"], variant), "status": example(&fields["status"], variant)});
        let mut stored = objects.apply(&name, object.clone()).await?;
        if version["subresources"]["status"].is_object() {
            stored = objects.patch_status(&name, object["status"].clone()).await?;
        }
        check_kept(kind.kind, &object, &stored).context("in the API server")?;
        check_kept(kind.kind, &object, &through_our_type(stored)?).context("in our type")?;
    }
    Ok(())
}

pub async fn every_field_of_aaq_round_trips() -> Result<()> {
    macro_rules! through {
        ($type:ty) => {
            |object| Ok(json!(serde_json::from_value::<$type>(object)?))
        };
    }
    // Tollgate does not run, since it would refuse the made-up values and rewrite each status.
    let sandbox = crate::support::sandbox_with(SandboxOptions { no_scheduler: true, ..Default::default() }).await?;
    for crd in tollgate_api::crd::definitions() {
        sandbox.objects(Kind::CRD).create(json!(crd)).await?;
    }
    let team = sandbox.namespace("team", &[]).await?;
    round_trip(sandbox.objects(Kind::AAQ), Kind::AAQ, through!(Aaq)).await?;
    round_trip(sandbox.objects(Kind::ACRQ), Kind::ACRQ, through!(ClusterQuota)).await?;
    round_trip(team.objects(Identity::Admin, Kind::ARQ), Kind::ARQ, through!(NamespaceQuota)).await?;
    round_trip(team.objects(Identity::Admin, Kind::AACRQ), Kind::AACRQ, through!(AppliedClusterQuota)).await
}
