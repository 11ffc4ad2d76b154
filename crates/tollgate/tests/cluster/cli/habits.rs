//! What a user of kubectl expects.

use super::Rig;
use super::program::Cli;
use crate::common::program::{bare, complaint, stdout};
use crate::support::BINARY;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use std::os::unix::fs::symlink;
use tollgate_testkit::{Identity, Sandbox};

pub async fn a_cluster_without_tollgate_says_so(sandbox: &Sandbox) -> Result<()> {
    let said = complaint(&mut Cli(sandbox, Identity::Admin).command("status -A")).await?;
    ensure!(said.starts_with("error: Tollgate is not installed in this cluster"), "{said}");
    Ok(())
}

pub async fn the_cluster_and_namespace_are_chosen_as_in_kubectl(rig: &Rig) -> Result<()> {
    let (sandbox, admin) = (&rig.sandbox, Cli(&rig.sandbox, Identity::Admin));
    let original = sandbox.kubeconfig(Identity::Admin);
    let config: Value = serde_saphyr::from_str(&std::fs::read_to_string(&original)?)?;
    let mut context = config["contexts"][0]["context"].clone();
    context["namespace"] = "shop".into();
    let contexts = sandbox.folder().join("more-contexts");
    let more = json!({"apiVersion": "v1", "kind": "Config", "contexts": [{"name": "shopping", "context": context}]});
    std::fs::write(&contexts, more.to_string())?;
    let merged = std::env::join_paths([&original, &contexts])?;

    for (line, namespace) in [
        ("status", json!("default")),
        ("status --context shopping", json!("shop")),
        ("--context shopping -n lab status", json!("lab")),
        ("status --context=shopping --namespace lab -A", Value::Null),
    ] {
        let report = stdout(admin.command(line).arg("-ojson").env("KUBECONFIG", &merged)).await?;
        assert_eq!(serde_json::from_str::<Value>(&report)?["namespace"], namespace, "{line}");
    }
    let given = stdout(bare(BINARY).args(["status", "--kubeconfig"]).arg(&original)).await?;
    assert!(given.contains("No quotas found in namespace default."), "{given}");

    for (line, expected) in [
        ("status -n nowhere", "namespace \"nowhere\" does not exist"),
        ("status --context nowhere", "cannot use the kubeconfig"),
        ("explain vm/nothing -n shop", "vm/nothing not found in namespace shop"),
        ("explain arq/nothing -n shop", "arq/nothing not found in namespace shop"),
        ("explain acrq/nothing", "acrq/nothing not found"),
        ("explain pod/.. -n shop", "pod/.. not found"),
    ] {
        let said = complaint(&mut admin.command(line)).await?;
        ensure!(said.contains(expected), "{line}: {said}");
    }
    Ok(())
}

pub async fn kubectl_runs_it_as_a_plugin(rig: &Rig) -> Result<()> {
    let folder = tempfile::tempdir()?;
    for name in ["kubectl-tollgate", "kubectl_complete-tollgate"] {
        symlink(BINARY, folder.path().join(name))?;
    }
    let kubectl = async |args: &[&str]| {
        let mut command = bare(&rig.sandbox.binaries().kubectl);
        command.env("PATH", folder.path()).env("HOME", folder.path());
        stdout(command.env("KUBECONFIG", rig.sandbox.kubeconfig(Identity::Viewer)).args(args)).await
    };
    assert!(kubectl(&["tollgate", "-n", "shop", "explain", "vm", "web"]).await?.starts_with("vm/web in shop: waiting"));
    assert!(kubectl(&["tollgate", "status", "--help"]).await?.contains("Usage: kubectl tollgate status"));
    for (words, offered) in [
        (&["st"][..], "status\n:4\n"),
        (&["explain", "v"], "vm\nvmi\n:4\n"),
        (&["status", "--wa"], "--watch\n:4\n"),
        (&["status", "-o", "j"], "json\n:4\n"),
        (&["status", "--kubeconfig", ""], ":0\n"),
    ] {
        assert_eq!(kubectl(&[&["__complete", "tollgate"], words].concat()).await?, offered, "{words:?}");
    }
    Ok(())
}

pub async fn colour_is_for_terminals(rig: &Rig) -> Result<()> {
    let admin = Cli(&rig.sandbox, Identity::Admin);
    let line = "explain vm/web -n shop";
    let coloured = stdout(&mut admin.on_terminal(line)).await?;
    assert!(coloured.contains("\x1b[33mwaiting\x1b[0m"), "{coloured:?}");
    for (name, value) in [("NO_COLOR", "1"), ("TERM", "dumb")] {
        let plain = stdout(admin.on_terminal(line).env(name, value)).await?;
        assert!(plain.starts_with("vm/web in shop: waiting") && !plain.contains('\x1b'), "{plain:?}");
    }
    assert!(!admin.text(line).await?.contains('\x1b'));
    Ok(())
}
