//! `status` and `explain`, and what they share with kubectl.

mod habits;
mod hostile;
mod live;
mod program;
mod shop;
mod tenants;

use crate::support::{BINARY, concurrently, enable_cluster_quotas};
use anyhow::Result;
use tollgate_sandbox::{Cdi, KubeVirt, Nodes, Sandbox, Tollgate, TollgateOptions};

struct Rig {
    sandbox: Sandbox,
    kubevirt: KubeVirt,
    cdi: Cdi,
}

#[tokio::test]
async fn status_and_explain() -> Result<()> {
    let sandbox = Sandbox::start().await?;
    habits::a_cluster_without_tollgate_says_so(&sandbox).await?;
    let nodes = Nodes::register(&sandbox, 2).await?;
    let (kubevirt, cdi, ()) = tokio::try_join!(
        KubeVirt::install(&sandbox, &nodes),
        Cdi::install(&sandbox, &nodes),
        sandbox.install_profile_crds()
    )?;
    let _tollgate = Tollgate::start(&sandbox, BINARY, TollgateOptions::default()).await?;
    enable_cluster_quotas(&sandbox).await?;
    let rig = Rig { sandbox, kubevirt, cdi };

    // Alone, since it shows the whole cluster.
    shop::open(&rig).await?;
    shop::status_shows_it_all(&rig).await?;
    concurrently!(&rig =>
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
    )?;
    tenants::the_mode_is_inferred(&rig).await?;
    tenants::what_changes_every_figure_is_noted(&rig).await
}
