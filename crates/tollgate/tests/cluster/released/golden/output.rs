//! What programs read: JSON output, exit codes and metrics.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};
use tollgate_testkit::{Identity, Kind, Named, eventually, text};

use super::{Scene, binary};
use crate::common::golden::{check_kept, check_lines, read_json, record, record_json};
use crate::common::program::{ROOT, bare};

const COMMANDS: [&str; 11] = [
    "status -A",
    "explain pod/batch -n shop",
    "explain pod/web -n shop",
    "explain vm/db -n shop",
    "explain dv/image -n shop",
    "explain pvc/logs -n shop",
    "explain arq/budget -n shop",
    "explain acrq/retail",
    "check -f examples/team.yaml",
    "preflight",
    "profiles",
];

/// Times, and sentences for people.
const VARYING: [&str; 7] = ["at", "since", "waitedSeconds", "message", "notes", "remedies", "warnings"];

pub async fn commands_print_the_same_json(Scene { cluster, shop, .. }: &Scene) -> Result<()> {
    let mut objects = shop.objects(Identity::Admin, Kind::POD).list().await?;
    objects.extend(shop.objects(Identity::Admin, Kind::CLAIM).list().await?);
    let mut printed = json!({});
    for line in COMMANDS {
        let mut command = bare(binary());
        command.args(line.split(' ')).args(["-o", "json"]).current_dir(ROOT);
        let output = command.env("KUBECONFIG", cluster.kubeconfig(Identity::Admin)).output().await?;
        let mut json = String::from_utf8(output.stdout)?;
        for object in &objects {
            let (uid, prefix) = (text(&object["metadata"]["uid"]), text(&object["metadata"]["generateName"]));
            json = json.replace(uid, "UID");
            json = if prefix.is_empty() { json } else { json.replace(object.object_name(), prefix) };
        }
        printed[line] = json!({"exit": output.status.code(), "output": serde_json::from_str::<Value>(&json)?});
    }
    record_json("commands.json", &printed)?;
    check_kept("", &read_json("commands.json")?, &printed, &VARYING)
}

pub async fn metrics_keep_their_names_and_labels(Scene { cluster, .. }: &Scene) -> Result<()> {
    let series = |line: &str| match line.strip_prefix("# ") {
        Some(comment) => comment.starts_with("TYPE").then(|| comment.to_owned()),
        None => {
            let (name, labels) = line.split_once(['{', ' '])?;
            let keys = labels.split("\",").filter_map(|label| Some(label.split_once("=\"")?.0));
            Some(format!("{name} {}", keys.collect::<Vec<_>>().join(",")).trim_end().to_owned())
        }
    };
    eventually("every released metric to be served", || async {
        let lines: BTreeSet<String> = cluster.tollgate.metrics().await?.text.lines().filter_map(series).collect();
        let lines: String = lines.into_iter().map(|line| line + "\n").collect();
        record("metrics.txt", &lines)?;
        check_lines("metrics.txt", &lines)
    })
    .await
}
