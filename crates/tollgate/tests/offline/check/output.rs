//! What it prints.

use super::*;
use insta::assert_snapshot;

fn example(args: &[&str]) -> String {
    run_in(ROOT, &[&["-f", "examples/team.yaml"], args].concat(), b"").transcript()
}

#[test]
fn the_example() {
    assert_snapshot!("table", example(&[]));
    assert_snapshot!("json", example(&["-o", "json"]));
    assert_snapshot!("modes", example(&["--compare-modes"]));
}

#[test]
fn the_manual_shows_what_the_example_prints() {
    let manual = std::fs::read_to_string(format!("{ROOT}/docs/check.md")).unwrap();
    assert!(manual.contains(example(&[]).trim_end_matches("[exit 1]")));
}

#[test]
fn each_kind_of_finding() {
    assert_snapshot!("findings", run(&[], include_str!("findings.yaml")).transcript());
}

#[test]
fn yaml_says_what_json_does() {
    let [json, yaml] = ["json", "yaml"].map(|form| run(&["-o", form], include_str!("findings.yaml")).stdout);
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml).unwrap(), serde_json::from_str::<Value>(&json).unwrap());
}

#[test]
fn escapes_stay_text() {
    const NASTY: &str = "a\u{1b}[2J\u{9b}1m\u{202e}\u{7}\r\nAll fits.";
    let is_inert = |run: &Run| {
        let text = run.transcript();
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\u{7}', '\r']), "{text:?}");
        assert!(text.contains("[2J") && !text.lines().any(|line| line.starts_with("All fits.")), "{text}");
    };
    let objects = [
        quota(json!({"cpu": "1"})),
        object("v1", "ResourceQuota", NASTY, json!({"hard": {"secrets": "1"}})),
        pod(NASTY, pod_spec(json!({"requests": {"cpu": "2", "memory": "5m"}}))),
        with(pod("elsewhere", cpu("1")), "metadata/namespace", NASTY),
        object(&format!("{NASTY}.example/v1"), NASTY, NASTY, json!({"replicas": 1})),
        object("example.com/v1", NASTY, "inert", json!({})),
    ];
    let (folder, file) = (tempfile::tempdir().unwrap(), format!("{NASTY}.json"));
    std::fs::write(folder.path().join(&file), objects.map(|object| object.to_string()).concat()).unwrap();
    for args in [
        &["-o", "table"][..],
        &["-o", "json"],
        &["-o", "yaml"],
        &["-o", "github"],
        &["-o", "sarif"],
        &["--compare-modes"],
    ] {
        let run = run_in(&folder, &[&["-f", &file], args].concat(), b"");
        assert_eq!(run.code, 1, "{run:?}");
        is_inert(&run);
    }
    let json = run_in(&folder, &["-f", &file, "-o", "json"], b"").stdout;
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["waiting"][0]["name"], NASTY);
    is_inert(&run(&[], &pod(NASTY, pod_spec(json!({"requests": {NASTY: NASTY}}))).to_string()));
}
