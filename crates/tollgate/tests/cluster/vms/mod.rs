//! What VMs cost.

mod earlier;
mod edits;
mod growth;
mod metered;
mod migration;
mod modes;
mod passage;
mod presence;
mod serving;
mod sizes;
mod templates;
mod trust;

use tollgate_testkit::{own_cluster, tests};

use crate::Plans;
use crate::fixtures::Cluster;

pub fn add(plans: &mut Plans) {
    plans.vms.shared(tests![
        passage::it_is_written_once_and_keeps_the_size_that_it_came_with,
        passage::a_dry_run_is_refused_where_it_would_be_one_pod_too_many,
        sizes::a_vm_waits_until_its_guest_fits,
        sizes::the_guest_size_is_the_first_that_is_set,
        sizes::a_vm_waits_for_its_gpu,
        sizes::a_status_that_the_vmi_was_created_with_is_ignored,
        sizes::a_malformed_vmi_affects_itself_alone,
        trust::a_tenants_launcher_is_a_plain_pod,
        trust::a_proof_cannot_be_copied,
        trust::a_tenants_migration_target_is_not_free,
        edits::a_tenant_cannot_edit_what_earns_the_price,
        edits::a_discounted_pod_cannot_grow,
        edits::shrinking_the_vmi_lowers_nothing,
        edits::a_launcher_without_its_proof_pays_the_larger_price,
        edits::a_launcher_without_its_vmi_pays_the_larger_price,
        templates::a_launcher_pays_for_what_it_reserves_beyond_its_guest,
        templates::so_it_does_for_ephemeral_storage_and_injected_sidecars,
        templates::a_migration_label_skips_no_check,
        templates::marks_that_are_copied_into_a_template_count_for_nothing,
        growth::it_cannot_follow_a_released_target,
        serving::disks_are_plugged_and_unplugged_at_a_full_quota,
        serving::a_backlog_under_count_pods_stops_no_migration,
    ]);
    plans.vms.alone(tests![
        passage::on_its_way_it_has_its_room_and_its_vm_cannot_grow,
        passage::a_migrations_target_passes_the_line_and_keeps_its_room_if_the_source_ends_first,
        trust::the_trusted_identities_change_live,
        growth::no_other_update_of_a_vmi_needs_tollgate,
    ]);
    plans.vms.last(tests![trust::kubevirt_in_another_namespace_pays_both_prices_until_it_is_bound]);
    plans.short.push(own_cluster!(earlier::existing_vms_keep_their_price_and_forgeries_gain_nothing));
    plans.short.push(own_cluster!(presence::kubevirt_may_come_and_go));
    modes::add(plans);
}
