//! Quantities are read and printed as the API server does.

use super::pick;
use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use tollgate_core::Quantity;
use tollgate_testkit::{Identity, Kind, Namespace, PodBuilder, Sandbox};

const SUFFIXES: [&str; 24] = [
    "", "n", "u", "m", "k", "M", "G", "T", "P", "E", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei", "e0", "e1", "E3", "e+5",
    "e12", "e-1", "e-6", "E-11",
];

/// The API server's spelling of each. Unlike a resource list, a volume's size is not rounded to thousandths.
async fn echo(team: &Namespace, quantities: impl Iterator<Item = String>) -> Result<Vec<Value>> {
    let volume = |(index, size)| json!({"name": format!("v{index}"), "emptyDir": {"sizeLimit": size}});
    let volumes: Value = quantities.enumerate().map(volume).collect();
    let pod = PodBuilder::named("sizes").spec(json!({"volumes": volumes, "automountServiceAccountToken": false}));
    let pod = team.objects(Identity::Admin, Kind::POD).dry_run(pod.json()).await?;
    let volumes = pod["spec"]["volumes"].as_array().into_iter().flatten();
    Ok(volumes.map(|volume| volume["emptyDir"]["sizeLimit"].clone()).collect())
}

fn number_and_suffix(rng: &mut Rng) -> (String, &'static str) {
    let suffix = pick(rng, &SUFFIXES);
    // From 1000E on, apimachinery has no suffix left and prints a wrong value.
    let whole = if suffix == "E" { rng.u32(..999) } else { pick(rng, &[1, 1, 8, 100, 1024]) * rng.u32(..900) };
    let fraction = match rng.u32(..6) {
        0 => format!(".{}", rng.u64(..1_000_000_000_000)),
        1 => pick(rng, &[".", ".0", ".5", ".125", ".500", ".001"]).into(),
        _ => String::new(),
    };
    (format!("{}{whole}{fraction}", pick(rng, &["", "", "", "+", "00"])), suffix)
}

pub async fn random_quantities_have_the_same_canonical_form(sandbox: &Sandbox) -> Result<()> {
    let (team, rng) = (sandbox.namespace("quantities", &[]).await?, &mut Rng::with_seed(1));
    let parts: Vec<_> = (0..3000).map(|_| number_and_suffix(rng)).collect();
    let written = || parts.iter().map(|(number, suffix)| format!("{number}{suffix}"));
    // apimachinery keeps spellings that look short already, such as +5 or 1.500, but never one this long.
    let padded = parts.iter().map(|(number, suffix)| {
        format!("{number}{}{}{suffix}", if number.contains('.') { "" } else { "." }, "0".repeat(20))
    });
    let (echoed, canonical) = (echo(&team, written()).await?, echo(&team, padded).await?);
    assert_eq!((echoed.len(), canonical.len()), (parts.len(), parts.len()));

    for ((text, echoed), canonical) in written().zip(echoed).zip(canonical) {
        let ours = text.parse::<Quantity>()?.to_string();
        assert_eq!(canonical, ours, "{text}");
        assert!(echoed == ours || echoed == text, "{text} came back as {echoed}, not {ours}");
    }
    Ok(())
}
