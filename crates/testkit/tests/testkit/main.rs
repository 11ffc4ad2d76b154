//! Tests of the sandbox and its actors.

mod actors;
mod cleanup;
mod cluster;
mod kubelet;
mod net;

use std::process::ExitCode;

use tollgate_testkit::harness::{self, Plan};
use tollgate_testkit::{Sandbox, own_cluster, tests};

fn main() -> anyhow::Result<ExitCode> {
    if std::env::var_os(cleanup::OWNER).is_some() {
        return cleanup::own_a_sandbox();
    }
    let mut sandbox = Plan::new(|| Box::pin(Sandbox::start()));
    sandbox.alone(tests![
        net::the_proxy_faults_requests_and_watches,
        net::webhooks_patch_and_deny_also_behind_the_balancer,
        cluster::the_control_plane_enforces_rbac_runs_controllers_and_restarts,
        actors::actors_take_pods_vms_and_imports_through_their_steps,
    ]);
    // Each of these registers nodes, as the last of those does.
    let [mut actors, mut kubelet] = [(); 2].map(|()| Plan::new(|| Box::pin(Sandbox::start())));
    actors.last(tests![actors::left_to_themselves_actors_run_migrate_and_stop_a_vm]);
    kubelet.last(tests![kubelet::a_deployment_runs_as_processes_behind_its_service]);
    Ok(harness::main(vec![
        sandbox.into(),
        kubelet.into(),
        actors.into(),
        own_cluster!(cleanup::a_panic_leaves_nothing),
        own_cluster!(cleanup::ctrl_c_leaves_nothing),
        own_cluster!(cleanup::sigkill_leaves_nothing),
        own_cluster!(cluster::a_failed_wait_says_what_it_saw),
    ]))
}
