//! The order in which the tests of one fixture run.

use std::panic::AssertUnwindSafe;

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt, stream};

/// The most tests that use one fixture at the same time.
const AT_ONCE: usize = 8;

pub type Run<F> = for<'a> fn(&'a F) -> LocalBoxFuture<'a, Result<()>>;
type Selected<'a> = &'a dyn Fn(&str) -> bool;
type Report<'a> = &'a dyn Fn(&str, Result<(), String>);

/// What tests share.
#[allow(async_fn_in_trait, reason = "a plan stays on one thread")]
pub trait Fixture: 'static {
    /// Runs before each test that has the fixture to itself.
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    /// Runs after it, and puts back whatever such a test may change.
    async fn restore(&self) -> Result<()> {
        Ok(())
    }
}

impl Fixture for () {}
impl Fixture for crate::Sandbox {}

pub struct Test<F> {
    name: String,
    run: Run<F>,
}

impl<F> Test<F> {
    /// `path` starts with the test crate's name, which is left out.
    pub fn new(path: String, run: Run<F>) -> Self {
        Self { name: path.split_once("::").map_or(path.as_str(), |(_, name)| name).into(), run }
    }
}

/// Tests that run with no others beside them.
struct Turn<F> {
    set_up: Option<Run<F>>,
    tests: Vec<Test<F>>,
}

/// A fixture and its tests. No test may need another to have run.
///
/// Those that take turns go first, while the cluster has few objects. Then come the shared ones, and then the last.
pub struct Plan<F> {
    start: fn() -> LocalBoxFuture<'static, Result<F>>,
    turns: Vec<Turn<F>>,
    shared: Vec<Test<F>>,
    last: Vec<Test<F>>,
}

impl<F: Fixture> Plan<F> {
    pub fn new(start: fn() -> LocalBoxFuture<'static, Result<F>>) -> Self {
        Self { start, turns: Vec::new(), shared: Vec::new(), last: Vec::new() }
    }

    /// Tests that keep to namespaces of their own, and so run beside each other.
    pub fn shared(&mut self, tests: Vec<Test<F>>) -> &mut Self {
        self.shared.extend(tests);
        self
    }

    /// Tests that change or count what the whole cluster shares. The fixture is restored after each.
    pub fn alone(&mut self, tests: Vec<Test<F>>) -> &mut Self {
        self.turns.extend(tests.into_iter().map(|test| Turn { set_up: None, tests: vec![test] }));
        self
    }

    /// Tests that run beside each other under other settings. The fixture is restored after all of them.
    pub fn given(&mut self, set_up: Run<F>, tests: Vec<Test<F>>) -> &mut Self {
        self.turns.push(Turn { set_up: Some(set_up), tests });
        self
    }

    /// Tests that do what cannot be undone. They run one by one, in this order.
    pub fn last(&mut self, tests: Vec<Test<F>>) -> &mut Self {
        self.last.extend(tests);
        self
    }

    fn tests(&self) -> impl Iterator<Item = &Test<F>> {
        self.turns.iter().flat_map(|turn| &turn.tests).chain(&self.shared).chain(&self.last)
    }

    async fn run(&self, selected: Selected<'_>, report: Report<'_>) {
        let fixture = match outcome(async { (self.start)().await.context("cannot start its fixture") }).await {
            Ok(fixture) => fixture,
            Err(why) => return pick(self.tests(), selected).for_each(|test| report(&test.name, Err(why.clone()))),
        };
        for turn in &self.turns {
            turn.take(&fixture, pick(&turn.tests, selected).collect(), report).await;
        }
        for (tests, at_once) in [(&self.shared, AT_ONCE), (&self.last, 1)] {
            let run = async |test: &Test<F>| report(&test.name, outcome((test.run)(&fixture)).await);
            stream::iter(pick(tests, selected)).for_each_concurrent(at_once, |test| run(test)).await;
        }
    }
}

impl<F: Fixture> Turn<F> {
    async fn take(&self, fixture: &F, tests: Vec<&Test<F>>, report: Report<'_>) {
        if tests.is_empty() {
            return;
        }
        let ready = outcome(async {
            fixture.prepare().await.context("cannot prepare its fixture")?;
            self.set_up.map_or(async { Ok(()) }.boxed_local(), |set_up| set_up(fixture)).await
        });
        let ready = ready.await;
        let run = async |test: &Test<F>| match &ready {
            Ok(()) => outcome((test.run)(fixture)).await,
            Err(why) => Err(why.clone()),
        };
        let outcomes: Vec<_> = stream::iter(&tests).map(|test| run(test)).buffered(AT_ONCE).collect().await;
        let restored = outcome(async { fixture.restore().await.context("afterwards") }).await;
        tests.iter().zip(outcomes).for_each(|(test, own)| report(&test.name, own.and(restored.clone())));
    }
}

fn pick<'a, F: 'a>(
    tests: impl IntoIterator<Item = &'a Test<F>>,
    selected: Selected<'a>,
) -> impl Iterator<Item = &'a Test<F>> {
    tests.into_iter().filter(move |test| selected(&test.name))
}

/// A failed assertion fails its own test alone.
async fn outcome<T>(work: impl Future<Output = Result<T>>) -> Result<T, String> {
    match AssertUnwindSafe(Box::pin(work)).catch_unwind().await {
        Ok(result) => result.map_err(|error| format!("{error:#}")),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(format!("it panicked: {}", text.unwrap_or_default()))
        }
    }
}

/// A plan of any fixture.
pub struct Suite {
    pub(super) names: Vec<String>,
    pub(super) ignored: bool,
    #[allow(clippy::type_complexity)]
    pub(super) run: Box<dyn FnOnce(Selected<'_>, Report<'_>) + Send>,
}

impl Suite {
    /// It runs only with `--ignored`.
    pub fn ignored(self) -> Self {
        Self { ignored: true, ..self }
    }
}

impl<F: Fixture> From<Plan<F>> for Suite {
    fn from(plan: Plan<F>) -> Self {
        let names = plan.tests().map(|test| test.name.clone()).collect();
        let run = move |selected: Selected<'_>, report: Report<'_>| {
            let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
            runtime.expect("a runtime should start").block_on(plan.run(selected, report));
        };
        Self { names, ignored: false, run: Box::new(run) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::{Cell, RefCell};

    /// A setting that tests may change.
    struct Switch(Cell<bool>);

    impl Fixture for Switch {
        async fn restore(&self) -> Result<()> {
            self.0.set(false);
            Ok(())
        }
    }

    async fn sets(switch: &Switch) -> Result<()> {
        switch.0.set(true);
        Ok(())
    }

    async fn finds(switch: &Switch, expected: bool) -> Result<()> {
        assert!(switch.0.get() == expected, "the other way");
        Ok(())
    }

    fn outcomes(plan: Plan<Switch>, selected: Selected<'_>) -> Vec<String> {
        let seen = RefCell::new(Vec::new());
        let report = |name: &str, outcome| {
            seen.borrow_mut().push(format!("{} {outcome:?}", name.trim_start_matches("harness::plan::tests::")));
        };
        (Suite::from(plan).run)(selected, &report);
        seen.into_inner()
    }

    fn plan() -> Plan<Switch> {
        let mut plan = Plan::new(|| Box::pin(async { Ok(Switch(Cell::new(false))) }));
        plan.shared(crate::tests![finds(true), finds(false)]).alone(crate::tests![sets]);
        plan
    }

    #[test]
    fn a_turn_is_undone_and_a_panic_fails_one_test() {
        let expected = ["sets Ok(())", r#"finds::true Err("it panicked: the other way")"#, "finds::false Ok(())"];
        assert_eq!(outcomes(plan(), &|_| true), expected);
    }

    #[test]
    fn only_what_is_selected_runs() {
        assert_eq!(outcomes(plan(), &|name| name.ends_with("false")), ["finds::false Ok(())"]);
    }

    #[test]
    fn a_fixture_that_cannot_start_fails_its_tests() {
        let plan = Plan { start: || Box::pin(async { anyhow::bail!("no room") }), ..plan() };
        let expected = [r#"sets Err("cannot start its fixture: no room")"#];
        assert_eq!(outcomes(plan, &|name| name.ends_with("sets")), expected);
    }
}
