//! `tollgate check` beside the controller.

mod agreement;
mod live;
mod random;

use serde_json::{Value, json};
use tollgate_testkit::tests;

use crate::Plans;
use crate::common::check::*;

pub fn add(plans: &mut Plans) {
    plans.unscheduled.alone(tests![agreement::check_and_the_controller_agree]);
    plans.vms.shared(tests![
        live::a_change_is_tried_against_what_runs,
        live::what_the_input_cannot_know_is_taken_from_the_cluster,
    ]);
}
