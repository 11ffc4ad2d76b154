//! Usage over time: replicas that meter, and leaders that come and go.

use crate::support::{GATED, at, id, leader, namespace, quota, seeds, uid, usage};
use std::collections::BTreeMap;
use tollgate_core::engine::Engine;
use tollgate_core::event::Event;
use tollgate_core::metering::{Books, Day, Meter, Page, PageId, Row, Sort};
use tollgate_core::object::pod::{Gate, Pod};
use tollgate_core::object::scopes::Scopes;
use tollgate_core::{Resource, Time};

const DAY: i64 = 86_400;

/// One engine stands for what every replica sees.
struct Scene {
    engine: Engine,
    second: i64,
    /// The first is the leader's.
    meters: Vec<Meter>,
    books: Books,
    records: BTreeMap<PageId, Page>,
    stored: Option<Time>,
}

impl Scene {
    fn at(second: i64) -> Self {
        let mut engine = leader();
        engine.apply(namespace("a", &[GATED, "red"]));
        engine.apply(namespace("b", &[GATED, "red"]));
        let meters = vec![Meter::default(), Meter::default()];
        Self { engine, second, meters, books: Books::default(), records: BTreeMap::new(), stored: None }
    }

    fn run(&mut self, namespace: &str, serial: u64, cpus: i64) {
        self.engine.apply(pod(namespace, serial, cpus));
    }

    fn sample(&mut self) {
        self.engine.set_time(at(self.second * 1000));
        let touched = self.engine.take_touched();
        for meter in &mut self.meters {
            meter.sample(touched.clone(), &self.engine.view());
            meter.forget_until(self.stored.unwrap_or_default());
        }
    }

    /// Samples what has just changed, and lets so many quiet seconds pass.
    fn pass(&mut self, seconds: i64) {
        self.sample();
        self.second += seconds;
    }

    /// Writes up to `most` pages, and says how many were due.
    fn write(&mut self, most: usize) -> usize {
        self.sample();
        let through = self.books.enter(&self.meters[0]);
        let due = Vec::from_iter(self.books.take_unwritten().map(|(id, page)| (id, page.clone())));
        self.records.extend(due.iter().take(most).cloned());
        self.stored = if due.len() <= most { through } else { self.stored };
        due.len()
    }

    fn fail_over(&mut self) {
        self.meters.remove(0);
        self.meters.push(Meter::default());
        self.books = Books::open(self.records.clone(), self.stored);
    }

    /// Over all days, with the rates of the last write.
    fn row(&self, sort: Sort, subject: &str, resource: &str) -> Row {
        let mut sum = Row { resource: Resource::named(resource), rates: [0.0; 3], totals: [0.0; 3], peak: 0.0 };
        for (id, page) in self.records.iter().filter(|(id, _)| id.sort == sort) {
            let Some(mut span) = page.spans.get(subject).cloned() else { continue };
            span.advance(self.stored.unwrap().min(id.day.end()));
            for row in span.rows.iter().filter(|row| row.resource == Resource::named(resource)) {
                (sum.totals, sum.peak) =
                    (std::array::from_fn(|at| sum.totals[at] + row.totals[at]), sum.peak.max(row.peak));
            }
        }
        sum
    }

    fn gaps(&self) -> Vec<(i64, i64)> {
        self.records.values().flat_map(|page| &page.gaps).map(|(from, until)| (from.0 / 1000, until.0 / 1000)).collect()
    }
}

fn pod(namespace: &str, serial: u64, cpus: i64) -> Pod {
    Pod { id: id(namespace, &format!("pod-{serial}"), serial), plain: usage(&[("cpu", cpus)]), ..Pod::default() }
}

#[test]
fn use_loans_limits_and_waits_are_added_up_to_the_second() {
    let mut scene = Scene::at(DAY);
    scene.engine.apply(quota("a", "own", &[("cpu", 8)]));
    scene.run("a", 1, 2);
    scene.pass(7);
    scene.engine.apply(Pod { scopes: Scopes { reclaimable: true, ..Scopes::default() }, ..pod("a", 2, 3) });
    scene.engine.apply(Pod { gate: Gate::Ours, ..pod("a", 3, 9) });
    scene.pass(3);
    [2, 3].into_iter().for_each(|serial| scene.engine.apply(Event::PodDeleted(uid(serial))));
    scene.engine.apply(quota("a", "own", &[("cpu", 4)]));
    scene.pass(10);
    scene.write(usize::MAX);
    for (sort, subject) in
        [(Sort::Namespaces, "a"), (Sort::Quotas, "arq/a/own"), (Sort::Labels, "red="), (Sort::Labels, "")]
    {
        let row = scene.row(sort, subject, "cpu");
        let limit = if sort == Sort::Labels { 0.0 } else { 120.0 };
        assert_eq!((row.totals, row.peak), ([49.0, 9.0, limit], 5.0), "{subject}");
        assert_eq!(scene.row(sort, subject, "pods.waiting").totals[0], 3.0, "{subject}");
    }
    assert_eq!(scene.gaps(), []);
}

#[test]
fn a_label_has_what_its_namespaces_used_while_they_had_it_and_their_joint_peak() {
    let mut scene = Scene::at(DAY);
    scene.run("a", 1, 4);
    scene.pass(10);
    scene.engine.apply(Event::PodDeleted(uid(1)));
    scene.run("b", 2, 3);
    scene.pass(10);
    scene.engine.apply(namespace("b", &[GATED, "blue"]));
    scene.pass(10);
    scene.write(usize::MAX);
    let [red, blue] = ["red=", "blue="].map(|label| scene.row(Sort::Labels, label, "cpu"));
    assert_eq!([red.totals[0], red.peak, blue.totals[0], blue.peak], [70.0, 4.0, 30.0, 3.0]);
}

#[test]
fn steady_usage_is_written_once_a_day() {
    let mut scene = Scene::at(DAY);
    scene.run("a", 1, 2);
    assert_eq!(scene.write(usize::MAX), 3);
    scene.pass(DAY - 1);
    assert_eq!(scene.write(usize::MAX), 0);
    scene.fail_over();
    assert_eq!(scene.write(usize::MAX), 0);
    scene.pass(11);
    assert_eq!(scene.write(usize::MAX), 3);
    assert_eq!(scene.row(Sort::Namespaces, "a", "cpu").totals[0], 2.0 * (DAY + 10) as f64);
}

#[test]
fn a_time_that_nobody_observed_is_a_gap_and_counts_for_nothing() {
    for loses_the_lease in [false, true] {
        let mut scene = Scene::at(DAY);
        scene.run("a", 1, 2);
        scene.pass(100);
        scene.run("a", 2, 1);
        scene.write(usize::MAX);
        scene.pass(2 * DAY);
        scene.stored = scene.stored.filter(|_| !loses_the_lease);
        (0..2).for_each(|_| scene.fail_over());
        scene.pass(10);
        scene.write(usize::MAX);
        assert_eq!(scene.row(Sort::Namespaces, "a", "cpu").totals[0], 230.0);
        assert_eq!(scene.gaps(), [(DAY + 100, 2 * DAY), (3 * DAY, 3 * DAY + 100)]);
        assert!(scene.records.keys().all(|id| id.day != Day(2)));
    }
}

#[test]
fn a_tenant_cannot_grow_a_page_or_crowd_out_what_is_billed() {
    const GPU: &str = "requests.nvidia.com/gpu";
    let mut scene = Scene::at(DAY);
    scene.engine.apply(quota("b", "gpus", &[(GPU, 1)]));
    for serial in 1..100 {
        scene
            .engine
            .apply(Pod { plain: usage(&[(&format!("requests.a.example/n{serial}"), 1)]), ..pod("a", serial, 0) });
    }
    scene.pass(1);
    scene.engine.apply(Pod { plain: usage(&[("cpu", 2), (GPU, 1)]), ..pod("a", 100, 0) });
    scene.pass(5);
    scene.write(usize::MAX);
    let page = &scene.records[&PageId { day: Day(1), sort: Sort::Namespaces, part: 0 }];
    assert_eq!((page.spans["a"].rows.len(), page.is_cut), (34, true));
    assert_eq!(
        [(Sort::Namespaces, "a"), (Sort::Labels, "")].map(|(sort, it)| scene.row(sort, it, GPU).totals[0]),
        [5.0; 2]
    );
    assert_eq!(scene.row(Sort::Namespaces, "a", "cpu").totals[0], 10.0);
}

#[test]
fn leaders_that_die_at_any_point_double_nothing_and_lose_nothing() {
    for seed in seeds(300) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut scene, mut running, mut expected) = (Scene::at(2 * DAY - rng.i64(1..200)), BTreeMap::new(), [0; 2]);
        scene.write(usize::MAX);
        for _ in 0..60 {
            let serial = rng.u64(1..8);
            match running.remove(&serial) {
                Some(_) => scene.engine.apply(Event::PodDeleted(uid(serial))),
                None => {
                    scene.run(["a", "b"][serial as usize % 2], serial, *running.entry(serial).or_insert(rng.i64(1..9)))
                }
            }
            match rng.u8(..6) {
                0 => _ = scene.write(usize::MAX),
                1 => {
                    scene.write(rng.usize(..4));
                    scene.fail_over();
                    scene.write(usize::MAX);
                }
                _ => {}
            }
            let seconds = rng.i64(1..9);
            running.iter().for_each(|(serial, cpus)| expected[*serial as usize % 2] += cpus * seconds);
            scene.pass(seconds);
        }
        scene.write(usize::MAX);
        let found = [(Sort::Namespaces, "a"), (Sort::Namespaces, "b"), (Sort::Labels, "red=")];
        let found = found.map(|(sort, subject)| scene.row(sort, subject, "cpu").totals[0] as i64);
        assert_eq!(
            (found, scene.gaps().len()),
            ([expected[0], expected[1], expected[0] + expected[1]], 1),
            "seed {seed}"
        );
    }
}
