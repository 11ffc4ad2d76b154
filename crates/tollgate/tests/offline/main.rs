//! Tests of the `tollgate` binary that need no cluster.

mod aaq;
mod alerts;
mod check;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod convert;
mod hyperconverged;
mod packaging;
mod released;

/// The cluster tests have a runner of their own, which would skip such a function without a word.
#[test]
fn no_cluster_test_relies_on_an_attribute() {
    let mut folders = vec![std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cluster")];
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
                continue;
            }
            let text = std::fs::read_to_string(&path).unwrap();
            let marked = text.contains("#[test]") || text.contains("#[tokio::test");
            assert!(!marked, "{} marks a test; list it in its folder's `add` instead", path.display());
        }
    }
}
