//! The operator, installed from the shipped manifests and run as its Deployment says.

mod drift;
mod fixture;
mod install;

mod metrics;
mod rights;
mod rotation;
mod settings;
mod upgrade;

use tollgate_testkit::harness::{Fixture, Plan};
use tollgate_testkit::tests;

use crate::Plans;

pub use fixture::*;

pub fn add(plans: &mut Plans) {
    // The start checks that the webhooks wait for a replica.
    let mut kept = Plan::new(|| Box::pin(install::webhooks_wait_for_a_replica()));
    kept.shared(tests![
        install::replicas_are_spread_and_budgeted,
        rights::the_controller_cannot_install,
        rights::claims_may_be_patched_only_while_protection_needs_it,
        rights::pods_may_be_ended_only_while_something_is_guaranteed,
        settings::invalid_ones_are_refused_by_field,
        install::monitoring_follows_its_api,
    ]);
    kept.last(tests![
        settings::the_tls_profile_applies_with_no_restart,
        rights::claim_limits_reach_ungated_namespaces_through_the_operator,
        rights::more_kinds_are_counted_through_the_aggregated_role,
        drift::edits_and_deletes_are_undone,
        rights::replicas_whose_account_was_deleted_are_replaced,
        settings::pods_follow_the_spec,
        drift::nothing_is_written_without_drift,
        settings::an_invalid_aaq_that_got_in_changes_nothing,
        install::pods_that_are_refused_degrade_it_and_the_old_ones_stay,
        install::webhooks_stay_shut_while_replicas_are_down,
        install::a_deleted_aaq_takes_all_with_it_and_stays_deleted,
        install::no_aaq_is_created_beside_a_hyperconverged,
    ]);
    let mut loaded = Plan::new(|| Box::pin(Installed::start()));
    loaded.last(tests![
        upgrade::up_and_back_under_load,
        rotation::under_load,
        rotation::after_a_downtime_longer_than_the_certificates_live,
    ]);
    plans.long.extend([kept.into(), loaded.into()]);
}

impl Fixture for Installed {}
