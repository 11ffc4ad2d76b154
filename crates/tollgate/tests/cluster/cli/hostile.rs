//! Text from a cluster stays text.

use super::Rig;
use super::program::Cli;
use crate::common::program::{complaint, stdout};
use crate::support::limited;
use anyhow::Result;
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, PodBuilder};

const EVENT: Kind = Kind::new("v1", "Event", "events");

/// Clears the screen, sets the title, starts a line of its own, and reverses what follows.
fn nasty(mark: &str) -> String {
    format!("{mark}\x1b[2J\x1b]0;owned\x07\r\nforged\u{9b}31m\u{202e}\u{7f}")
}

fn assert_inert(text: &str) {
    let active = text.chars().find(|c| (c.is_control() && *c != '\n') || *c == '\u{202e}');
    assert_eq!(active, None, "{text:?}");
    assert!(text.lines().all(|line| !line.trim_start().starts_with("forged")), "{text:?}");
}

pub async fn escapes_stay_text(rig: &Rig) -> Result<()> {
    let admin = Cli(&rig.sandbox, Identity::Admin);
    let (team, _) = limited(&rig.sandbox, "hostile", &[("cpu", "1")]).await?;
    let within = format!("-n {}", team.name());
    let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": [nasty("scope")]});
    let scoped = json!({"hard": {"pods": "1"}, "scopeSelector": {"matchExpressions": [scope]}});
    team.objects(Identity::Admin, Kind::ARQ).create(json!({"metadata": {"name": "scoped"}, "spec": scoped})).await?;

    // Kubernetes checks the names and labels of objects, but not the names by which one refers to another.
    // The garbage collector leaves a pod alone whose owner is of a version that it does not know.
    let owner = json!({"apiVersion": "batch/v9", "kind": "Job", "name": nasty("owner"), "uid": "1"});
    let owned = json!({"metadata": {"ownerReferences": [owner]}});
    team.create(PodBuilder::named("owned").cpu("2").merge(owned)).await?;
    team.create(PodBuilder::named("mounting").claim("data", &nasty("claim"))).await?;
    let told = team.create(PodBuilder::named("told").cpu("2")).await?;
    admin.settled(team.name(), 3).await?;
    let event = json!({
        "metadata": {"name": "forged"},
        "involvedObject": {"kind": "Pod", "namespace": team.name(), "name": "told", "uid": told.metadata.uid},
        "reason": nasty("reason"), "message": nasty("message"), "source": {"component": "tollgate"},
    });
    team.objects(Identity::Admin, EVENT).create(event).await?;

    for (line, marks) in [
        ("status", &["owner", "message"][..]),
        ("explain pod/mounting", &["claim"]),
        ("explain pod/told --verbose", &["reason", "message"]),
        ("explain arq/scoped --verbose", &["scope"]),
    ] {
        let line = format!("{line} {within}");
        let (text, json) = (admin.text(&line).await?, admin.text(&format!("{line} -o json")).await?);
        let yaml = admin.text(&format!("{line} -o yaml")).await?;
        [&text, &json, &yaml].into_iter().for_each(|output| assert_inert(output));
        let read: [Value; 2] = [serde_json::from_str(&json)?, serde_saphyr::from_str(&yaml)?];
        for mark in marks {
            assert!(text.contains(&format!("{mark} [2J ]0;owned")), "{line}: {text}");
            let whole = json!(nasty(mark)).to_string();
            assert!(read.iter().all(|read| read.to_string().contains(whole.trim_matches('"'))), "{line}: {yaml}");
        }
    }
    let coloured = stdout(&mut admin.on_terminal(&format!("status {within}"))).await?.replace("\r\n", "\n");
    let own = ["0", "1", "2", "31", "32", "33"].map(|code| format!("\x1b[{code}m"));
    assert_inert(&own.iter().fold(coloured, |text, code| text.replace(code, "")));
    assert_inert(&complaint(admin.command("explain pod").arg(nasty("name"))).await?);
    Ok(())
}
