//! Runs tests that share control planes, since starting one costs more than most tests do.
//!
//! A [`Plan`] is one [`Fixture`] and the tests that use it. Several plans run at once, each on a thread of its own. A
//! fixture is started only if one of its tests is selected. The command line and the report are those of `cargo test`.

mod plan;

use std::cell::RefCell;
use std::collections::HashMap;
use std::process::ExitCode;
use std::sync::mpsc;

use libtest_mimic::{Arguments, Trial};
use parking_lot::Mutex;

pub use plan::{Fixture, Plan, Run, Suite, Test};

/// A plan spends much of its time waiting.
const PLANS_PER_CORE: usize = 2;
/// Unoptimised futures are large.
const STACK: usize = 32 << 20;

thread_local! {
    static NOTES: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Keeps text, such as the end of a log, to show with the failures of the plan that this thread runs.
pub fn note(text: &str) {
    NOTES.with_borrow_mut(|notes| notes.extend(["\n", text]));
}

/// Lists functions of a fixture as tests, each named by its path. One with an argument gets that in its name too.
#[macro_export]
macro_rules! tests {
    ($($($part:ident)::+ $(($argument:expr))?),+ $(,)?) => {
        vec![$($crate::harness::Test::new(
            [module_path!(), $(stringify!($part)),+ $(, &format!("{:?}", $argument))?].join("::"),
            |fixture| Box::pin($($part)::+(fixture $(, $argument)?)),
        )),+]
    };
}

/// Makes a suite of a test that starts whatever it needs.
#[macro_export]
macro_rules! own_cluster {
    ($($part:ident)::+) => {{
        let name = [module_path!(), $(stringify!($part)),+].join("::");
        let mut plan = $crate::harness::Plan::new(|| Box::pin(async { Ok(()) }));
        plan.last(vec![$crate::harness::Test::new(name, |()| Box::pin($($part)::+()))]);
        $crate::harness::Suite::from(plan)
    }};
}

/// Runs what the command line selects. Suites start in this order, so put the longest first.
pub fn main(suites: Vec<Suite>) -> ExitCode {
    let mut arguments = Arguments::from_args();
    let (mut trials, mut selected) = (Vec::new(), Vec::new());
    for suite in suites {
        let mut reports = HashMap::new();
        for name in &suite.names {
            let (report, outcome) = mpsc::channel::<Result<(), String>>();
            let trial = Trial::test(name, move || Ok(outcome.recv()??)).with_ignored_flag(suite.ignored);
            if !arguments.list && !arguments.is_filtered_out(&trial) && !arguments.is_ignored(&trial) {
                assert!(reports.insert(name.clone(), report).is_none(), "{name} is listed twice");
            }
            trials.push(trial);
        }
        selected.extend((!reports.is_empty()).then_some((suite, reports)));
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let at_once = arguments.test_threads.unwrap_or(PLANS_PER_CORE * cores);
    // A trial only waits for its outcome, so that each is printed when it is known.
    arguments.test_threads = Some(trials.len().max(2));
    let waiting = Mutex::new(selected.into_iter());
    let next = || waiting.lock().next();
    std::thread::scope(|scope| {
        for _ in 0..at_once {
            let work = || std::iter::from_fn(next).for_each(|(suite, reports)| run(suite, &reports));
            std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work).expect("a thread should start");
        }
        libtest_mimic::run(&arguments, trials).exit_code()
    })
}

/// Failures are reported once the fixture has gone, and so with its notes.
fn run(suite: Suite, reports: &HashMap<String, mpsc::Sender<Result<(), String>>>) {
    let failures = RefCell::new(Vec::new());
    let report = |name: &str, outcome: Result<(), String>| match outcome {
        Ok(()) => drop(reports[name].send(Ok(()))),
        Err(why) => failures.borrow_mut().push((name.to_owned(), why)),
    };
    (suite.run)(&|name| reports.contains_key(name), &report);
    let mut notes = NOTES.take();
    for (name, why) in failures.into_inner() {
        let _ = reports[&name].send(Err(why + &std::mem::take(&mut notes)));
    }
}
