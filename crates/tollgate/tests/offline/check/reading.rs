//! Files read as kubectl reads them.

use super::*;
use std::process::Command;
use tollgate_insight::check::Input;
use tollgate_testkit::Binaries;

const HEAD: &str = "apiVersion: example.com/v1\nkind: Thing\nmetadata: {name: a}\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

fn awkward_files() -> Vec<Vec<u8>> {
    let words = "y Y yes Yes YES yEs n no No off OFF on On oN true True tRue ~ null Null nULL 0 -0 007 0644 089 0o17 0x1F \
                 0b101 1_000 +5 -5 .5 -.5 +.5 1.5 1.50 2.0 5. 1e3 1E3 1e-3 1.5e+2 12e 1e999 1:30 1.2.3 0x . -x 500m 1Gi \
                 2001-12-14 2001-12-14T21:59:43Z 9007199254740993 inf nan = '1' \"no\" 1,5";
    let scalars: String = words.split_whitespace().map(|word| format!("  - {word}\n")).collect();
    let plain = format!("{HEAD}spec:\n  text: |\n    größer\n    two\n  cpu: .5 # half\n");
    let json = "{\n\t\"apiVersion\": \"example.com/v1\", \"kind\": \"Thing\",\n\t\"metadata\": {\"name\": \"a\"}, \"spec\": \"\\ud83d\\ude00\\/\"}\n";
    let item = "{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}}";
    let texts = [
        format!("{HEAD}spec:\n{scalars}"),
        format!("{HEAD}spec: {{yes: 1, 2: 2, 0x10: 3, 1.5: 4, 'no': 5, tagged: !!str 5, int: !!int '5', empty: }}\n"),
        format!("{HEAD}base: &base {{a: 1, b: 2}}\nmore: &more {{b: 3, c: 4}}\nspec:\n  <<: [*base, *more]\n  a: 9\n"),
        format!("{HEAD}base: &base {{a: 1, b: 2}}\nspec:\n  a: 9\n  <<: *base\ncopy: *base\n"),
        format!("{HEAD}spec: {{a: 1, a: 2}}\nother: 1\nother: 2\n"),
        format!("{HEAD}spec: >-\n  folded\n  text\n\n  more\nlist:\n- a\n-   b\nlong: one\n  two\ntab:\t1\n"),
        format!("# only a comment\n---\n---\n{HEAD}--- # next\n\n---\n{HEAD}...\n---\n# Source: chart/empty.yaml\n"),
        format!("{HEAD}spec: [\n  a,\n  b,\n]\n"),
        format!("\u{feff}{plain}"),
        format!("\u{feff}{plain}---\n\u{feff}{plain}"),
        format!("{plain}---\n{plain}").replace('\n', "\r\n"),
        plain.trim_end().into(),
        json.into(),
        format!("\u{feff}{json}{json}"),
        item.into(),
        format!("apiVersion: v1\nkind: List\nitems:\n- {item}\n- {item}\n"),
        "apiVersion: example.com/v1\nkind: ThingList\nitems:\n- metadata: {name: a}\n".into(),
        // kubectl refuses these.
        format!("{HEAD}spec: .inf\n"),
        format!("{HEAD}spec: *nowhere\n"),
        format!("{HEAD}spec: &self [*self]\n"),
        format!("{HEAD}spec:\n\ta: 1\n"),
        format!("{HEAD}spec: {{{{ .Values.size }}}}\n"),
        format!("{HEAD}spec: a: b\n"),
        format!("{HEAD}spec: &a 1\n---\n{HEAD}spec: *a\n"),
        format!("{HEAD}---\n- a\n"),
        "metadata: {name: a}\n".into(),
    ];
    let latin = [b"# gr\xf6\xdfer\n", HEAD.as_bytes()].concat();
    let encoded =
        [utf16(&plain, u16::to_le_bytes), utf16(&plain, u16::to_be_bytes), utf16(json, u16::to_le_bytes), latin];
    texts.into_iter().map(String::into_bytes).chain(encoded).collect()
}

#[test]
fn awkward_files_read_as_in_kubectl() {
    let (kubectl, folder) = (Binaries::find().unwrap().kubectl, tempfile::tempdir().unwrap());
    let (file, mut differences, mut refused) = (folder.path().join("file.yaml"), Vec::new(), 0);
    // kubectl fills in the kind of a typed list's items, and this command adds empty labels.
    let essence = |mut object: Value| {
        object.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
        object["metadata"].as_object_mut().unwrap().remove("labels");
        object
    };
    for bytes in awkward_files() {
        std::fs::write(&file, &bytes).unwrap();
        let mut command = Command::new(&kubectl);
        command.args(["label", "--local", "-o", "json", "absent-", "-f"]).arg(&file).env("KUBECONFIG", "/dev/null");
        let output = command.output().unwrap();
        let printed = serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
        let theirs: Option<Vec<Value>> = output.status.success().then(|| printed.map(essence).collect());

        let mut input = Input::default();
        let read = input.add("file.yaml", &bytes);
        let objects = input.objects().map(|json| essence(serde_json::from_str(json).unwrap()));
        let ours: Option<Vec<Value>> = read.is_ok().then(|| objects.collect());
        refused += usize::from(theirs.is_none());
        if ours != theirs {
            let (text, why) = (String::from_utf8_lossy(&bytes), String::from_utf8_lossy(&output.stderr));
            differences.push(format!("{text}\nkubectl: {} {why}\ncheck:   {} {read:?}", json!(theirs), json!(ours)));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert_eq!(refused, 9);
}

#[test]
fn paths_are_files_directories_and_standard_input() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(folder.path().join("app/deeper")).unwrap();
    std::os::unix::fs::symlink("..", folder.path().join("app/deeper/loop")).unwrap();
    for (path, name) in [("app/b.yml", "b"), ("app/a.json", "a"), ("app/deeper/c.yaml", "c"), ("app/notes.txt", "d")] {
        std::fs::write(folder.path().join(path), pod(name, cpu("1")).to_string()).unwrap();
    }
    let read = |args: &[&str]| {
        let run = run_in(&folder, &[args, &["-o", "json"]].concat(), pod("piped", cpu("1")).to_string().as_bytes());
        let report = Report(serde_json::from_str(&run.stdout).unwrap());
        let names: Vec<_> =
            report.list("workloads").iter().map(|workload| workload["name"].as_str().unwrap()).collect();
        (names.join(" "), report.warns("only with -R"))
    };
    assert_eq!(read(&["-f", "app"]), ("a b".into(), true));
    assert_eq!(read(&["-R", "-f", "app"]), ("a b c".into(), false));
    assert_eq!(
        read(&["-f", "app/notes.txt", "-f", "-", "-f", "app/a.json", "app/./a.json"]),
        ("d piped a".into(), false)
    );
}

#[test]
fn likely_slips_get_a_warning() {
    for (resources, warning) in [
        (json!({"memory": "512m"}), "did you mean 512Mi?"),
        (json!({"memory": 512}), "512 is in bytes"),
        (json!({"cpu": "500Mi"}), "did you mean 500m"),
    ] {
        assert!(report(&[], &[pod("a", pod_spec(json!({"requests": resources})))]).warns(warning), "{warning}");
    }
    let sound = pod("a", pod_spec(json!({"requests": {"cpu": 0.5, "memory": "512Mi", "ephemeral-storage": 0}})));
    assert_eq!(report(&[], &[quota(json!({"cpu": "1.5"})), sound.clone()]).list("warnings"), [] as [Value; 0]);
    let bare = report(&[], &[quota(json!({"cpu": 1.5})), sound.clone(), sound]);
    assert!(!bare.warns("refuses a bare 1.5") && bare.warns("this replaces the one at"));
    assert_eq!((&bare.list("quotas")[0]["hard"]["cpu"], &bare.used("quota")["cpu"]), (&json!("1500m"), &json!("500m")));
}

#[test]
fn only_a_real_kustomization_is_turned_away() {
    let read = |text: &str| Input::default().add("apps-kustomization.yaml", text.as_bytes());
    assert_eq!(
        read("apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\n"),
        Ok(())
    );
    assert!(read("resources: [a.yaml]\n").unwrap_err().cause.contains("kubectl kustomize"));
}

#[test]
fn the_slips_of_one_object_are_capped() {
    let container = json!({"resources": {"requests": {"memory": "512m"}}});
    let report = report(&[], &[quota(json!({"pods": 1})), pod("a", json!({"containers": vec![container; 500]}))]);
    assert!(report.list("warnings").len() == 21 && report.warns("more likely slips"));
}
