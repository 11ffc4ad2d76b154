//! What the last release stored is read whole, and written the same.

use crate::common::golden::{KEY, check_kept, check_lines, read, read_json, schema_facts};
use crate::common::program::manifests;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use tollgate_api::format::{journal, peer};
use tollgate_api::names::annotation;
use tollgate_api::proof::Keyring;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::pod::PodView;
use tollgate_core::Time;
use tollgate_core::object::pod::Standing;

#[test]
fn the_journal_keeps_its_bytes() -> Result<()> {
    let stored = read("journal.json")?;
    let read = journal::decode(&stored)?;
    assert!(
        !read.ungatings.is_empty() && read.allowances.iter().any(|allowance| allowance.scopes.class.is_some()),
        "{read:?}"
    );
    assert_eq!(journal::encode(read), stored);
    Ok(())
}

#[test]
fn peer_messages_lose_nothing_on_their_way_through_the_core() -> Result<()> {
    for call in read_json("peer.json")?["calls"].as_array().context("no calls")? {
        let request = peer::encode_request(peer::decode_request(call["request"].to_string().as_bytes())?);
        check_kept("request", &call["request"], &serde_json::from_str(&request)?, &[])?;
        let answer = call["answer"].to_string();
        assert_eq!(peer::encode_answer(peer::decode_answer(answer.as_bytes())?), answer);
    }
    Ok(())
}

/// An object's proof, and when that was made.
fn proof_on(object: &Value) -> Result<(&str, Time)> {
    let proof = object["metadata"]["annotations"][annotation::PROOF].as_str().context("no proof")?;
    Ok((proof, Time(proof.split('.').nth(1).context("no time")?.parse::<i64>()? * 1000)))
}

#[test]
fn signatures_are_believed_and_made_the_same() -> Result<()> {
    let (signed, keys) = (read_json("signed.json")?, Keyring::new([KEY]));
    for name in ["launcher", "attachment", "worker"] {
        let (pod, (proof, made)) = (serde_json::from_value::<PodView>(signed[name].clone())?, proof_on(&signed[name])?);
        let facts = pod.facts(&keys);
        let is_proven = facts.launcher().is_some_and(|launcher| launcher.standing == Standing::Proven);
        assert!(is_proven || facts.is_attachment() || facts.worker().is_some_and(|worker| worker.proven), "{name}");
        assert_eq!(pod.prove(&pod.claimed_role().context(name)?, &keys, made), proof, "{name}");
    }
    for name in ["prime", "scratch"] {
        let claim: ClaimView = serde_json::from_value(signed[name].clone())?;
        let (helper, (proof, made)) = (claim.facts(&keys).helper.context(name)?, proof_on(&signed[name])?);
        assert!(helper.proven, "{name}");
        assert_eq!(claim.prove(&helper.serves, &keys, made), proof, "{name}");
    }
    let meta = serde_json::from_value::<PodView>(signed["launcher"].clone())?.metadata;
    let text = meta.annotation(annotation::GUEST).context("no stamp")?;
    let (stamp, is_sealed) = keys.open_stamp(text, meta.uid).context("an unreadable stamp")?;
    assert_eq!((is_sealed, keys.seal_stamp(stamp, meta.uid).as_str()), (true, text));
    Ok(())
}

#[test]
fn the_crds_keep_every_field() -> Result<()> {
    check_lines("schemas.txt", &schema_facts(&manifests(&["--crds-only"])?)?)
}

#[test]
fn a_comparison_notices_what_is_lost_and_allows_what_is_added() {
    let golden = json!({"a": [{"b": 1}], "at": 7});
    let keeps = |now| check_kept("", &golden, &now, &["at"]).is_ok();
    assert!(keeps(json!({"a": [{"b": 2}, {"b": 1, "c": 3}], "at": 8, "d": 4})));
    assert!(!keeps(json!({"a": [{"b": 2}], "at": 7})) && !keeps(json!({"a": [], "at": 7})));
    assert!(!keeps(json!({"a": [{"b": 1}], "at": "7"})) && !keeps(json!({"a": [{"b": 1}]})));
}
