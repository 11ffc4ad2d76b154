//! `status` and `explain`, and what they share with kubectl.

mod habits;
mod hostile;
mod live;
mod program;
mod shop;
mod tenants;

use anyhow::Result;
use tollgate_testkit::harness::{Fixture, Plan};
use tollgate_testkit::{Cdi, KubeVirt, Nodes, Sandbox, Tollgate, TollgateOptions, tests};

use crate::Plans;
use crate::support::{BINARY, enable_cluster_quotas};

/// The shop, on a cluster that holds nothing else.
pub struct Rig {
    _tollgate: Tollgate,
    kubevirt: KubeVirt,
    cdi: Cdi,
    sandbox: Sandbox,
}

impl Fixture for Rig {}

impl Rig {
    async fn start() -> Result<Self> {
        let sandbox = Sandbox::start().await?;
        let nodes = Nodes::register(&sandbox, 2).await?;
        let (kubevirt, cdi, ()) = tokio::try_join!(
            KubeVirt::install(&sandbox, &nodes),
            Cdi::install(&sandbox, &nodes),
            sandbox.install_profile_crds()
        )?;
        let tollgate = Tollgate::start(&sandbox, BINARY, TollgateOptions::default()).await?;
        enable_cluster_quotas(&sandbox).await?;
        let rig = Self { _tollgate: tollgate, kubevirt, cdi, sandbox };
        shop::open(&rig).await.map(|()| rig)
    }
}

pub fn add(plans: &mut Plans) {
    plans.bare.alone(tests![habits::a_cluster_without_tollgate_says_so]);

    let mut shop = Plan::new(|| Box::pin(Rig::start()));
    shop.alone(tests![shop::status_shows_it_all]);
    shop.shared(tests![
        shop::every_kind_is_explained,
        habits::the_cluster_and_namespace_are_chosen_as_in_kubectl,
        habits::kubectl_runs_it_as_a_plugin,
        habits::colour_is_for_terminals,
        hostile::escapes_stay_text,
        live::a_watch_follows_the_queue,
        live::a_watch_redraws_a_terminal,
        tenants::a_cluster_quota_is_seen_through_its_copy,
        tenants::a_strict_line_and_an_audit_are_told,
        tenants::rights_that_are_lacking_are_named,
        tenants::only_the_keys_tell_a_forged_proof,
    ]);
    shop.last(tests![tenants::the_mode_is_inferred, tenants::what_changes_every_figure_is_noted]);
    plans.short.push(shop.into());
}
