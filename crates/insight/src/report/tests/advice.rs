//! Whoever follows the advice of `explain` sees the subject start.

use super::*;
use fastrand::Rng;

/// The objects of namespace `shop`.
#[derive(Clone)]
struct Shop(Vec<(Kind, Value)>);

impl Shop {
    fn limited(hard: Value) -> Self {
        Self(vec![quota(hard, json!({}))])
    }

    /// Its pod comes after all others.
    fn add(&mut self, name: &str, requests: Value, waits: bool) -> &mut Value {
        let mut meta = meta(name);
        meta["creationTimestamp"] = jiff::Timestamp::from_second(self.0.len() as i64).unwrap().to_string().into();
        let gates = Vec::from_iter(waits.then(|| json!({"name": GATE})));
        let spec = json!({"schedulingGates": gates, "containers": [{"resources": {"requests": requests}}]});
        self.0.push((Kind::POD, json!({"metadata": meta, "spec": spec})));
        &mut self.0.last_mut().unwrap().1
    }

    fn world(&self) -> World {
        let mut world = World::new(Proofs::Believed, "aaq", NOW.parse().unwrap());
        world.apply(Kind::NAMESPACE, &json!({"metadata": {"name": "shop"}}).to_string()).unwrap();
        self.0.iter().for_each(|(kind, object)| _ = world.apply(*kind, &object.to_string()).unwrap());
        world
    }

    /// Lets in what a leader would.
    fn settle(&mut self) {
        for id in self.world().release() {
            self.named(&id.name)["spec"]["schedulingGates"] = json!([]);
        }
    }

    fn named(&mut self, name: &str) -> &mut Value {
        &mut self.0.iter_mut().find(|(_, it)| it["metadata"]["name"] == name).unwrap().1
    }

    fn waits(&mut self, name: &str) -> bool {
        self.named(name)["spec"]["schedulingGates"] != json!([])
    }

    fn remedies(&self, kind: ObjectKind, object: Value) -> Vec<Remedy> {
        explained(&Snapshot { world: self.world(), unseen: Vec::new() }, kind, object, Value::Null).answer.remedies
    }

    fn advice(&mut self, pod: &str) -> Vec<Remedy> {
        let object = self.named(pod).clone();
        self.remedies(ObjectKind::Pod, object)
    }

    /// Does what kubectl would.
    fn follow(&mut self, commands: &str) {
        for command in commands.split(" && ") {
            let words = Vec::from_iter(command.split(' '));
            let name = words[2].split_once('/').unwrap().1;
            match words[1] {
                "delete" => self.0.retain(|(_, it)| it["metadata"]["name"] != name),
                "annotate" => self.named(name)["metadata"]["annotations"] = json!({}),
                _ => {
                    let patch: Value = serde_json::from_str(words[words.len() - 1].trim_matches('\'')).unwrap();
                    for list in ["/spec/hard", "/spec/quota/hard", "/spec/eachNamespace"] {
                        for (limit, amount) in patch.pointer(list).and_then(Value::as_object).into_iter().flatten() {
                            self.named(name).pointer_mut(list).unwrap()[limit] = amount.clone();
                        }
                    }
                }
            }
            self.settle();
        }
    }
}

fn words(remedies: &[Remedy]) -> Vec<&str> {
    remedies.iter().map(|remedy| remedy.words.as_str()).collect()
}

#[test]
fn the_raise_covers_those_ahead() {
    let mut shop = Shop::limited(json!({"cpu": "4"}));
    for (name, cpus) in [("one", 4), ("two", 2), ("three", 2), ("four", 2)] {
        shop.add(name, json!({"cpu": cpus}), name != "one");
    }
    let advice = shop.advice("three");
    assert_eq!(words(&advice), ["Have arq/quota raised: cpu to 8.", "Do without pod/one, which holds requests.cpu 4."]);
    let command = r#"kubectl patch arq/quota -n shop --type merge -p '{"spec":{"hard":{"cpu":"8"}}}'"#;
    assert_eq!(advice[0].command.as_deref(), Some(command));
}

#[test]
fn no_pod_is_given_up_for_nothing() {
    let mut shop = Shop::limited(json!({"cpu": "4"}));
    (0..40).for_each(|serial| _ = shop.add(&format!("pod-{serial}"), json!({"cpu": 1}), serial >= 4));
    assert_eq!(words(&shop.advice("pod-32")), ["Have arq/quota raised: cpu to 33."]);
}

#[test]
fn the_raise_covers_every_replica_that_waits_or_is_yet_to_be_made() {
    for (replicas, raised) in [(3, 3), (5, 5)] {
        let mut shop = Shop::limited(json!({"cpu": "1"}));
        for serial in 0..3 {
            let pod = shop.add(&format!("app-{serial}"), json!({"cpu": 1}), serial > 0);
            pod["metadata"]["ownerReferences"] = replica("").1["metadata"]["ownerReferences"].take();
        }
        let template = json!({"spec": {"containers": [{"resources": {"requests": {"cpu": "1"}}}]}});
        let set = json!({"metadata": meta("app"), "spec": {"replicas": replicas, "template": template}});
        assert_eq!(
            words(&shop.remedies(ObjectKind::StatefulSet, set)),
            [format!("Have arq/quota raised: cpu to {raised}.")]
        );
    }
}

fn random_shop(rng: &mut Rng) -> Shop {
    let hard = |rng: &mut Rng| json!({"cpu": rng.u32(2..9), "memory": format!("{}Gi", rng.u32(2..9))});
    let mut shop = Shop::limited(hard(rng));
    if rng.u8(..3) == 0 {
        shop.0[0].1["metadata"]["annotations"] = json!({"tollgate.dev/order": "Strict"});
    }
    let named = |name: &str, spec: Value| json!({"metadata": {"name": name, "uid": name}, "spec": spec});
    match rng.u8(..3) {
        0 => shop.0.push((
            Kind::CLUSTER_QUOTA,
            named("wide", json!({"selector": {"labels": {}}, "quota": {"hard": hard(rng)}})),
        )),
        1 => {
            let own = json!({"parent": "root", "namespaceSelector": {}, "hard": hard(rng), "eachNamespace": {"pods": rng.u32(2..9)}});
            let other = json!({"parent": "root", "guaranteed": {"cpu": 2}});
            let nodes = [named("root", json!({"hard": hard(rng)})), named("own", own), named("other", other)];
            shop.0.extend(nodes.map(|node| (Kind::SHARED_QUOTA, node)));
        }
        _ => {}
    }
    for serial in 0..rng.usize(4..25) {
        let requests =
            json!({"cpu": format!("{}m", 250 * rng.u32(1..12)), "memory": format!("{}M", rng.u32(100..3000))});
        let pod = shop.add(&format!("pod-{serial}"), requests, true);
        pod["spec"]["priority"] = (rng.i32(0..5) / 4).into();
        if serial % 7 >= 5 {
            pod["metadata"]["annotations"] =
                json!({"tollgate.dev/group": format!("g{}", serial / 7), "tollgate.dev/group-size": "2"});
        }
        shop.settle();
    }
    shop
}

#[test]
fn in_random_clusters_each_command_starts_the_subject() {
    let mut followed = std::collections::BTreeMap::<String, usize>::new();
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let mut shop = random_shop(&mut rng);
        // A group of which one pod exists waits for no room.
        let subject = format!("pod-{}", rng.usize(..shop.0.iter().filter(|(kind, _)| *kind == Kind::POD).count() - 1));
        if !shop.waits(&subject) {
            continue;
        }
        let advice = shop.advice(&subject);
        assert!(advice[0].command.is_some(), "seed {seed}: {advice:?}");
        for command in advice.iter().filter_map(|remedy| remedy.command.as_deref()) {
            let mut after = shop.clone();
            after.follow(command);
            assert!(!after.waits(&subject), "seed {seed}: {subject} waits after {command}");
            *followed.entry(command.split(' ').nth(1).unwrap().into()).or_default() += 1;
        }
    }
    assert!(followed.len() == 3 && followed["patch"] > 100, "{followed:?}");
}
