//! The image, as other tools read it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tollgate_testkit::tool;
use tollgate_xtask::image::{self, PROGRAM, USER};

use super::{VERSION, manifests, printed};
use crate::common::program::BINARY;

#[test]
fn the_image_is_reproducible_and_its_binary_runs() -> Result<()> {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let at = |name: &str| scratch.path().join(name);
    let built = image::build(Path::new(BINARY), &at("image.tar"))?;
    // A copy has another path and time. Written from here, it could be open in another test's child, and not run.
    printed(Command::new("cp").arg(BINARY).arg(at("copy")))?;
    assert_eq!(built, image::build(&at("copy"), &at("again.tar"))?);
    assert!(fs::read(at("image.tar"))? == fs::read(at("again.tar"))?);

    let inspect = |flags: &[&str]| -> Result<Value> {
        let mut skopeo = Command::new(tool("skopeo")?);
        let answer = printed(skopeo.current_dir(&scratch).arg("inspect").args(flags).arg("oci-archive:image.tar"))?;
        Ok(serde_json::from_str(&answer)?)
    };
    let summary = inspect(&[])?;
    assert_eq!(summary["Digest"], built.digest);
    assert_eq!(summary["Labels"]["org.opencontainers.image.version"], VERSION);
    let config = &inspect(&["--config"])?["config"];
    assert_eq!((&config["User"], &config["Entrypoint"]), (&json!("65532:65532"), &json!(["/usr/bin/tollgate"])));

    // umoci checks every digest as it unpacks.
    fs::create_dir(at("layout"))?;
    printed(Command::new("tar").current_dir(&scratch).args(["-xf", "image.tar", "-C", "layout"]))?;
    let unpack = ["unpack", "--rootless", "--image", &format!("layout:{VERSION}"), "bundle"];
    printed(Command::new(tool("umoci")?).current_dir(&scratch).args(unpack))?;
    let root = at("bundle/rootfs");
    assert_eq!(fs::read_dir(root.join("usr/bin"))?.count(), 1, "there is no shell");

    let flags = ["--image", &built.name];
    let expected = manifests(&flags)?;
    assert!(printed(with_own_libraries(&root)?.arg("manifests").args(flags))? == expected);
    // Only root may go further, and start it as a container runtime would.
    if rustix::process::geteuid().is_root() {
        let mut chroot = Command::new("chroot");
        chroot.arg(format!("--userspec={USER}")).arg(&root).args([PROGRAM, "manifests"]).args(flags);
        assert!(printed(&mut chroot)? == expected);
    }
    Ok(())
}

/// The image's binary under the image's loader, which is first asked where it finds each library.
fn with_own_libraries(root: &Path) -> Result<Command> {
    let files = printed(Command::new("find").arg(root).args(["-name", "*.so*"]))?;
    let loader = files.lines().find(|file| file.contains("/ld-")).context("the image has no loader")?;
    let folders = std::env::join_paths(files.lines().filter_map(|file| Path::new(file).parent()))?;
    let program = PathBuf::from(format!("{}{PROGRAM}", root.display()));
    let loader_with = |flags: &[&str]| {
        let mut command = Command::new(loader);
        command.arg("--library-path").arg(&folders).args(flags).arg(&program);
        command
    };
    for line in printed(&mut loader_with(&["--list"]))?.lines() {
        let found = line.split_once("=> ").map(|(_, path)| Path::new(path));
        assert!(found.is_none_or(|path| path.starts_with(root)), "the image lacks {line}");
    }
    Ok(loader_with(&[]))
}

#[test]
fn only_a_tollgate_is_packed() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (text, output) = (scratch.path().join("notes.txt"), scratch.path().join("image.tar"));
    fs::write(&text, "no program")?;
    let error = image::build(&text, &output).unwrap_err();
    assert!(error.to_string().ends_with("notes.txt is not a tollgate that runs on this machine"), "{error}");
    assert!(!output.exists());
    Ok(())
}
