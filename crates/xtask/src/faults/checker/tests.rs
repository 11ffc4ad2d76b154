use serde_json::{Value, json};

use super::*;
use tollgate_testkit::{GATE, GATING_LABEL, PodBuilder, claim_of};

/// A history under a cluster quota of 4 CPUs over namespace `a`. Namespace `b` is outside it.
struct Story {
    start: Instant,
    events: Vec<Event>,
}

impl Story {
    fn new() -> Self {
        Self { start: Instant::now(), events: Vec::new() }.label(0, "a", "in").label(0, "b", "out").limit(0, 4)
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn write(mut self, second: u64, key: &str, object: Option<Value>) -> Self {
        let change = object.map_or(Change::Deleted, |object| Change::reader(key).unwrap()(&object).unwrap());
        self.events.push(Event { revision: second, at: self.at(second), key: key.into(), change });
        self
    }

    fn label(self, second: u64, name: &str, team: &str) -> Self {
        let namespace = json!({"metadata": {"name": name, "labels": {"team": team, GATING_LABEL: ""}}});
        self.write(second, &format!("namespaces/{name}"), Some(namespace))
    }

    fn limit(self, second: u64, cpus: u32) -> Self {
        let hard = json!({"requests.cpu": cpus, "requests.cpu/vmi": cpus, "requests.storage": cpus});
        let spec = json!({"selector": {"labels": {"matchLabels": {"team": "in"}}}, "quota": {"hard": hard}});
        self.write(second, "aaq.kubevirt.io/applicationawareclusterresourcequotas/q", Some(json!({"spec": spec})))
    }

    fn put(self, second: u64, namespace: &str, pod: PodBuilder) -> Self {
        let pod = pod.merge(json!({"metadata": {"namespace": namespace}})).json();
        let key = format!("pods/{namespace}/{}", pod["metadata"]["name"].as_str().unwrap());
        self.write(second, &key, Some(pod))
    }

    fn claim(self, second: u64, name: &str, bytes: &str) -> Self {
        let mut claim = claim_of(name, bytes, "");
        claim["metadata"]["namespace"] = "a".into();
        self.write(second, &format!("persistentvolumeclaims/a/{name}"), Some(claim))
    }

    /// The seconds at which the checker finds an overshoot, given faults that last from one second to another.
    fn overshoots(&self, faults: &[(u64, u64)]) -> Vec<u64> {
        let allowance = Allowance::stretched_by(faults.iter().map(|(from, to)| self.at(*from)..self.at(*to)));
        replay(&self.events, &allowance).overshoots.iter().map(|overshoot| overshoot.revision).collect()
    }
}

const NONE: [u64; 0] = [];

fn pod(name: &str, cpu: &str) -> PodBuilder {
    PodBuilder::named(name).cpu(cpu)
}

fn launcher(name: &str, vmi: &str, cpu: &str) -> PodBuilder {
    pod(name, cpu).label("kubevirt.io", "virt-launcher").owner(&json!({"metadata": {"uid": vmi}}))
}

#[test]
fn every_way_past_a_steady_limit_is_found_whatever_the_faults() {
    let full = || Story::new().put(10, "a", pod("x", "4")).put(11, "a", pod("waiting", "1").gate(GATE));
    assert_eq!(full().overshoots(&[]), NONE);
    for pod in [pod("new", "1"), pod("waiting", "1"), pod("x", "5")] {
        assert_eq!(full().put(20, "a", pod).overshoots(&[(9, 30)]), [20]);
    }
}

#[test]
fn a_claim_or_an_expansion_past_the_limit_is_found() {
    let full = || Story::new().claim(10, "x", "1").claim(11, "y", "2").claim(12, "x", "2");
    assert_eq!(full().overshoots(&[]), NONE);
    assert_eq!(full().claim(20, "z", "1").overshoots(&[]), [20]);
    assert_eq!(full().claim(20, "x", "3").overshoots(&[]), [20]);
    assert_eq!(full().write(19, "persistentvolumeclaims/a/y", None).claim(20, "x", "4").overshoots(&[]), NONE);
}

#[test]
fn a_shrink_frees_nothing_until_it_has_taken_effect() {
    let status = json!({"status": {"containerStatuses": [{"resources": {"requests": {"cpu": "4"}}}]}});
    assert_eq!(
        Story::new().put(10, "a", pod("x", "1").merge(status)).put(11, "a", pod("y", "1")).overshoots(&[]),
        [11]
    );
}

#[test]
fn a_vm_costs_its_largest_launcher() {
    let migrating = Story::new().put(10, "a", launcher("s", "vm", "300m")).put(11, "a", launcher("t", "vm", "400m"));
    assert_eq!(migrating.put(12, "a", launcher("other", "other", "100m")).overshoots(&[]), [12]);
}

#[test]
fn a_lowered_limit_is_allowed_for_briefly_and_only_overlapping_faults_stretch_that() {
    let lowered = |second, cpu| Story::new().limit(20, 1).put(second, "a", pod("x", cpu));
    assert_eq!(lowered(23, "4").overshoots(&[]), NONE);
    assert_eq!(lowered(23, "5").overshoots(&[]), [23]);
    assert_eq!(lowered(24, "4").overshoots(&[]), [24]);
    assert_eq!(lowered(40, "4").overshoots(&[(22, 30), (29, 38)]), NONE);
    assert_eq!(lowered(40, "4").overshoots(&[(18, 25), (30, 40), (41, 50)]), [40]);
}

#[test]
fn a_namespace_that_has_joined_counts_after_the_allowance() {
    let joined = |second| Story::new().put(10, "b", pod("x", "4")).label(20, "b", "in").put(second, "a", pod("y", "1"));
    assert_eq!(joined(22).overshoots(&[]), NONE);
    assert_eq!(joined(24).overshoots(&[]), [24]);
}

#[test]
fn a_namesake_may_take_over_room_only_if_nobody_else_has() {
    let gone = |limit| Story::new().put(10, "a", pod("x", "4")).limit(11, limit).write(20, "pods/a/x", None);
    assert_eq!(gone(1).put(21, "a", pod("x", "4")).overshoots(&[]), NONE);
    assert_eq!(gone(1).put(21, "a", pod("y", "4")).overshoots(&[]), [21]);
    assert_eq!(gone(4).put(21, "a", pod("y", "4")).put(22, "a", pod("x", "4")).overshoots(&[]), [22]);
}

#[test]
fn a_stranded_pod_and_a_wrong_status_are_found() {
    let story = Story::new().put(1, "a", pod("fits", "4").gate(GATE)).put(2, "a", pod("large", "5").gate(GATE));
    let problems = World::after(&story.events).unsettled();
    assert_eq!(problems.len(), 3, "{problems:?}");
    assert_eq!(problems[0], "pods/a/fits fits, and waits");
    assert!(problems[1].contains("reports") && problems[2].contains("its namespaces"), "{problems:?}");
}

#[test]
fn after_a_restore_only_what_it_brought_back_counts() {
    let restored = |mut story: Story, from: usize| {
        let change = Change::Restored(story.events[..from].to_vec());
        story.events.push(Event { revision: 30, at: story.at(30), key: String::new(), change });
        story.put(40, "a", pod("new", "4")).overshoots(&[])
    };
    let story = || Story::new().put(10, "a", pod("old", "4"));
    assert_eq!(restored(story().write(20, "pods/a/old", None), 4), [40]);
    assert_eq!(restored(story(), 3), NONE);
}

#[test]
fn a_quiet_pods_wait_counts_from_when_it_fits() {
    let labels = json!({"team": "in", GATING_LABEL: "", tollgate_testkit::QUIET_LABEL: ""});
    let story = Story::new().write(1, "namespaces/a", Some(json!({"metadata": {"name": "a", "labels": labels}})));
    let story = story.put(2, "a", pod("x", "4")).put(3, "a", pod("y", "1").gate(GATE)).put(
        3,
        "b",
        pod("noisy", "1").gate(GATE),
    );
    let story = story
        .write(10, "pods/a/x", None)
        .put(15, "a", pod("y", "1"))
        .put(20, "a", pod("z", "1").gate(GATE))
        .limit(29, 4);
    let waits = [("pods/a/y".into(), story.at(10)..story.at(15)), ("pods/a/z".into(), story.at(20)..story.at(29))];
    assert_eq!(quiet_waits(&story.events), waits);
}

#[test]
fn a_stranger_who_takes_promised_room_is_found() {
    let member = |name| pod(name, "1").annotation("tollgate.dev/group", "g").annotation("tollgate.dev/group-size", "2");
    let owner = json!({"metadata": {"ownerReferences": [{"kind": "ReplicationController"}]}});
    let start = || Story::new().label(0, "crews", "in").put(1, "crews", pod("filler", "2"));
    let halfway = || start().put(2, "crews", member("x").gate(GATE)).put(2, "crews", member("y"));
    let vacated = || start().put(2, "crews", pod("old", "1").merge(owner.clone())).write(3, "pods/crews/old", None);
    for (story, broken) in [
        (halfway().put(4, "crews", pod("stranger", "1")), 1),
        (halfway().put(4, "crews", member("x")), 0),
        (vacated().put(4, "crews", pod("stranger", "2")), 1),
        (vacated().put(4, "crews", pod("stranger", "1")), 0),
        (vacated().put(64, "crews", pod("stranger", "2")), 0),
    ] {
        assert_eq!(promises(&story.events).broken.len(), broken);
    }
}
