//! What the commands do before they reach any cluster.

use anyhow::{Result, ensure};
use tokio::process::Command;

use crate::common::program::{BINARY, assert_one_line, bare, complaint, stdout};

#[tokio::test]
async fn bash_completes_commands_flags_and_kinds() -> Result<()> {
    let script = r#"source <("$0" completion bash); COMP_WORDS=(tollgate "$@"); COMP_CWORD=$#
        _tollgate tollgate "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}""#;
    for (words, offered) in
        [(&["expl"][..], "explain\n"), (&["status", "--all"], "--all-namespaces\n"), (&["explain", "vm"], "vm vmi\n")]
    {
        assert_eq!(stdout(bare("bash").args(["-c", script, BINARY]).args(words)).await?, offered);
    }
    for shell in ["zsh", "fish", "powershell"] {
        assert!(stdout(bare(BINARY).args(["completion", shell])).await?.contains("all-namespaces"), "{shell}");
    }
    Ok(())
}

#[tokio::test]
async fn a_slip_is_named_before_any_cluster_is_asked() -> Result<()> {
    for (line, expected) in [
        ("explain secret/key", "\"secret\" is no kind that can be explained; use one of pod, vm,"),
        ("usage --from 2027-02-30 --to 2027-03-01", "write a day that exists"),
        ("usage --from 2027-01-01 --to 2027-01-31 --by team", "write namespace, quota or label:KEY"),
        ("explain web", "name one object as KIND/NAME"),
        ("explain vm/", "name one object as KIND/NAME"),
        ("explain vm/a vm/b", "name one object as KIND/NAME"),
        ("explain vm/web -A", "name its namespace with -n"),
        ("status -n Shop", "lower-case letters"),
        ("status -o wide", "table, json, yaml"),
        ("status", "cannot use the kubeconfig"),
    ] {
        let said = complaint(bare(BINARY).args(line.split(' '))).await?;
        assert!(said.contains(expected), "{line}: {said}");
    }
    Ok(())
}

#[test]
fn a_wrong_kubeconfig_is_named() -> Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("garbled"), "clusters: [\n  - }{\n")?;
    for (file, cause) in [("missing", "missing"), ("garbled", "line 2")] {
        let mut command = std::process::Command::new(BINARY);
        command.env_clear().current_dir(&folder).args(["run", "--kubeconfig", file]);
        let output = command.args(["--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0"]).output()?;
        assert_eq!(output.status.code(), Some(1));
        assert_one_line(&String::from_utf8(output.stderr)?, &[cause, "--kubeconfig"]);
    }
    Ok(())
}

#[tokio::test]
async fn the_dashboard_does_not_listen_beyond_loopback() -> Result<()> {
    let args = ["dashboard", "--listen", "0.0.0.0:0", "--kubeconfig", "/dev/null"];
    let output = Command::new(BINARY).args(args).output().await?;
    let error = String::from_utf8_lossy(&output.stderr);
    ensure!(!output.status.success() && error.contains("is not on loopback"), "{error}");
    Ok(())
}
