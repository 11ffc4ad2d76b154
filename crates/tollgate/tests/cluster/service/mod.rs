//! `tollgate run` as a program: what it installs, keeps right and refuses.

mod bad_input;
mod certificates;
mod idle;
mod install;
mod startup;

use tollgate_testkit::{own_cluster, tests};

use crate::Plans;

pub fn add(plans: &mut Plans) {
    plans.vms.alone(tests![idle::an_idle_tollgate_writes_only_its_lease]);
    plans.bare.last(tests![startup::a_wrong_context_server_or_role_is_named]);
    plans
        .long
        .push(own_cluster!(certificates::proofs_survive_rotation_and_a_downtime_longer_than_the_certificates_live));
    plans.short.push(own_cluster!(install::run_installs_itself_and_keeps_that_right));
    plans.short.push(own_cluster!(bad_input::bad_requests_and_quotas_harm_nothing_else));
}
