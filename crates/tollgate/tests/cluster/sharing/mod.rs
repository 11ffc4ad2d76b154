//! SharedQuotas and Grants.

mod edits;
mod grants;
mod reclaim;
mod trees;

use crate::Plans;
use crate::support::refused;
use crate::workloads::{Busy, ask, ask_as, deploy, expect};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::harness::Plan;
use tollgate_testkit::{Identity, Kind, Namespace, PodBuilder, RECLAIMABLE, Sandbox, TEAM_LABEL, eventually, tests};

const CPU: &str = "requests.cpu";

pub fn add(plans: &mut Plans) {
    let mut busy = Plan::new(|| Box::pin(Busy::start()));
    busy.shared(tests![
        edits::a_bad_tree_is_refused_with_its_cause,
        edits::a_lead_divides_their_share_and_cannot_raise_it,
        edits::the_label_counts_only_from_creation,
        edits::a_tenant_sees_their_own_node_and_the_limits_above_it,
        grants::a_grant_releases_work_and_ends_by_itself,
        grants::a_grant_raises_the_managed_quota_and_takes_the_right_to_update,
        reclaim::a_loan_is_returned_and_its_replacements_wait,
        reclaim::a_budget_delays_an_eviction_only_for_the_patience,
        reclaim::a_vm_is_shut_down_and_waits_to_start_again,
        reclaim::a_vmi_with_no_vm_is_told_that_it_will_not_come_back,
        reclaim::a_finalizer_holds_no_room_and_a_group_goes_whole,
        reclaim::an_audit_evicts_nothing_and_says_what_it_would,
        trees::what_cannot_wait_is_held_to_its_guarantee,
        trees::a_default_holds_until_the_namespace_has_a_quota,
        trees::an_ungated_or_contested_namespace_gets_a_condition,
        trees::one_teams_work_causes_no_write_in_anothers_namespace,
        trees::explain_names_the_level_and_the_borrower,
        grants::a_grant_on_a_child_stops_at_its_parent_and_one_on_a_cluster_quota_holds,
    ]);
    busy.alone(tests![
        reclaim::a_new_leader_evicts_no_second_set,
        reclaim::evictions_that_fail_get_a_condition,
        trees::racing_edits_leave_a_condition_and_the_limits,
        grants::a_grant_starts_and_ends_through_a_restart,
    ]);
    plans.long.push(busy.into());
}

/// A root that two teams divide equally. Each team's node has the name of its one namespace.
struct Halves {
    root: String,
    owner: Namespace,
    borrower: Namespace,
}

impl Halves {
    async fn of(sandbox: &Sandbox, resource: &str, each: u32) -> Result<Self> {
        let settings = json!({"spec": {"reclaim": {"minimumRun": "0s", "patience": "5s"}}});
        sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", settings).await?;
        let (team, nodes) = (sandbox.team("halves", 2).await?, sandbox.objects(Kind::SHARED_QUOTA));
        let (root, selector) = (team.name().to_owned(), json!({"matchLabels": {TEAM_LABEL: team.name()}}));
        nodes.apply(&root, json!({"spec": {"namespaceSelector": selector, "hard": {resource: 2 * each}}})).await?;
        for name in [team[0].name(), team[1].name()] {
            let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
            let spec = json!({"parent": root, "namespaceSelector": selector, "guaranteed": {resource: each}});
            nodes.apply(name, json!({"spec": spec})).await?;
            wait_status(sandbox, name, |status| status["conditions"].is_array()).await?;
        }
        Ok(Self { root, owner: team[0].clone(), borrower: team[1].clone() })
    }
}

async fn wait_status(sandbox: &Sandbox, node: &str, test: impl Fn(&Value) -> bool) -> Result<()> {
    eventually(&format!("the status of {node}"), || async {
        let status = sandbox.objects(Kind::SHARED_QUOTA).get(node).await?["status"].take();
        ensure!(test(&status), "{status}");
        Ok(())
    })
    .await
}

fn reclaimable(name: &str) -> PodBuilder {
    PodBuilder::named(name).cpu("1").reclaimable()
}
