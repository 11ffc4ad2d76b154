//! Suspending, restoring and uninstalling. Each scenario changes the whole cluster, so they run in turn.

mod restore;
mod site;
mod suspend;
mod tenant;
mod uninstall;

use tollgate_testkit::harness::{Fixture, Plan};
use tollgate_testkit::tests;

use self::site::Site;
use crate::Plans;

impl Fixture for Site {}

pub fn add(plans: &mut Plans) {
    let operated = || Plan::new(|| Box::pin(Site::operated()));
    let (mut suspended, mut removed, mut alone) =
        (operated(), operated(), Plan::new(|| Box::pin(Site::standing_alone())));
    suspended.last(tests![
        suspend::one_namespace_while_tollgate_runs,
        suspend::during_an_outage,
        suspend::everywhere_by_the_runbook,
        suspend::resumed_while_the_operator_is_down,
        suspend::a_namespace_beyond_the_last_place_is_labelled,
        restore::in_any_order,
        restore::a_lost_key_raises_a_condition_and_lowers_nothing,
        restore::from_nothing_by_the_manual,
    ]);
    removed.last(tests![uninstall::deleting_the_aaq, uninstall::in_full_swing, uninstall::with_nothing_running]);
    alone.last(tests![
        standing_alone::is_suspended_by_the_runbook,
        suspend::with_invalid_settings,
        standing_alone::is_removed_in_full_swing
    ]);
    plans.long.extend([suspended.into(), removed.into()]);
    plans.short.push(alone.into());
}

/// The same behaviour, with no operator.
mod standing_alone {
    pub use super::suspend::everywhere_by_the_runbook as is_suspended_by_the_runbook;
    pub use super::uninstall::in_full_swing as is_removed_in_full_swing;
}
