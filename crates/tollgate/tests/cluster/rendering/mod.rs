//! The webhook that fills in a claim's class, modes and size.

mod claim;
mod clones;
mod cluster;
mod derived;
mod lag;
mod listing;
mod once;
mod registration;
mod selection;
mod tables;

use tollgate_testkit::harness::{Fixture, Plan};
use tollgate_testkit::tests;

use self::cluster::Cluster;
use crate::Plans;

impl Fixture for Cluster {}

pub fn add(plans: &mut Plans) {
    let (mut without_cdi, mut with_cdi) =
        (Plan::new(|| Box::pin(Cluster::start())), Plan::new(|| Box::pin(Cluster::with_cdi())));
    without_cdi.shared(tests![
        selection::either_label_selects_a_claim_gated_or_not,
        selection::an_ephemeral_claim_is_rendered,
        selection::quota_charges_the_rendered_size,
        derived::the_provisioner_and_its_parameters_give_the_profile,
        derived::volumes_give_the_modes_where_nothing_provisions,
        derived::an_override_takes_effect_and_ends_live,
    ]);
    without_cdi.last(tests![
        derived::a_claim_with_no_class_gets_a_default,
        selection::renderings_are_counted,
        listing::each_class_is_listed_with_its_origin,
        lag::a_class_or_volume_not_yet_seen_is_read_live,
        registration::disabling_removes_the_webhook,
        registration::only_a_changed_configuration_is_written,
        registration::the_bundle_follows_rotation,
    ]);
    with_cdi.shared(tests![
        tables::modes_come_from_the_profile,
        tables::sizes_match_to_the_byte,
        tables::each_refusal_names_its_cause_and_a_fix,
        clones::a_clone_takes_its_size_from_its_source,
        clones::a_restored_snapshot_keeps_its_size,
        clones::a_source_that_gives_no_size_is_refused,
        clones::another_namespace_stays_private,
        once::not_on_reinvocation,
        once::not_when_copied_or_restored,
        once::not_after_the_data_volume_controller,
    ]);
    with_cdi.last(tests![
        once::not_while_cdi_has_a_webhook_of_its_own,
        listing::storage_profiles_are_listed_for_those_who_may_read_them,
        lag::a_profile_not_yet_seen_is_read_live,
        lag::a_failed_read_is_not_taken_for_absence,
        derived::storage_profiles_outrank_the_rest_while_they_exist,
    ]);
    plans.short.extend([without_cdi.into(), with_cdi.into()]);
}
