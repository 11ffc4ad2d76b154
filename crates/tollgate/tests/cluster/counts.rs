//! Objects that are counted across namespaces.

use crate::Plans;
use crate::fixtures::{Cluster, Options};
use crate::support::refused;
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::harness::Plan;
use tollgate_testkit::{
    GATING_LABEL, Identity, Kind, Objects, Quota, Sandbox, TEAM_LABEL, Team, VmBuilder, eventually, tests,
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const EXCEEDED: &str = "is forbidden: exceeded quota";

pub fn add(plans: &mut Plans) {
    let mut own = Plan::new(|| Box::pin(Cluster::start(Options { no_scheduler: true, ..Options::default() })));
    own.shared(tests![
        a_department_has_so_many_vms_and_load_balancers,
        a_tree_counts_at_each_level_and_in_each_namespace,
        kinds_that_would_loop_are_refused_by_name,
        an_audit_refuses_nothing,
        a_kind_is_followed_as_it_is_installed_and_removed,
        a_namespace_gets_what_it_needs_and_can_go,
    ]);
    own.last(tests![secrets_need_a_right_and_the_condition_prints_it]);
    plans.short.push(own.into());
}

async fn let_tollgate_list(sandbox: &Sandbox, group: &str, resources: &[&str]) -> Result<()> {
    let (name, rule) =
        (sandbox.unique("listing"), json!({"apiGroups": [group], "resources": resources, "verbs": ["list", "watch"]}));
    sandbox.objects(Kind::new(RBAC, "ClusterRole", "clusterroles")).apply(&name, json!({"rules": [rule]})).await?;
    let subject = json!({"kind": "User", "name": Identity::Tollgate.user()});
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [subject]});
    sandbox.objects(Kind::new(RBAC, "ClusterRoleBinding", "clusterrolebindings")).apply(&name, binding).await.map(drop)
}

async fn counted(sandbox: &Sandbox, hard: &[(&str, &str)]) -> Result<(Team, Quota)> {
    let team = sandbox.team("counted", 2).await?;
    let quota = team.quota(hard).await?;
    quota.wait_condition("Enforced", "True").await.map(|_| (team, quota))
}

fn named(name: &str) -> Value {
    json!({"metadata": {"name": name}})
}

fn service(name: &str, kind: &str, ports: u16) -> Value {
    let ports: Vec<_> = (1..=ports).map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
    json!({"metadata": {"name": name}, "spec": {"type": kind, "ports": ports}})
}

/// The API server takes a moment to act on a new webhook.
async fn wait_refused(objects: &Objects, object: Value) -> Result<()> {
    eventually("an object to be refused", || async { refused(objects.dry_run(object.clone()).await, EXCEEDED) }).await
}

async fn a_department_has_so_many_vms_and_load_balancers(sandbox: &Sandbox) -> Result<()> {
    const VMS: &str = "count/virtualmachines.kubevirt.io";
    let (team, quota) =
        counted(sandbox, &[(VMS, "1"), ("services.loadbalancers", "1"), ("services.nodeports", "3")]).await?;
    let vms = |index: usize| team[index].objects(Identity::Tenant, Kind::VM);
    let services = |index: usize| team[index].objects(Identity::Tenant, Kind::SERVICE);
    vms(0).create(VmBuilder::named("first").vm("Halted")).await?;
    wait_refused(&vms(1), VmBuilder::named("second").vm("Halted")).await?;
    let words = format!("exceeded quota: {}, requested: {VMS}=1, used: {VMS}=1, limited: {VMS}=1", team.name());
    refused(vms(1).create(VmBuilder::named("second").vm("Halted")).await, &words)?;
    vms(0).delete("first").await?;
    eventually("the room to come back", || async { vms(1).create(VmBuilder::named("second").vm("Halted")).await })
        .await?;

    services(0).create(service("outer", "LoadBalancer", 1)).await?;
    services(1).create(service("inner", "ClusterIP", 2)).await?;
    let turn = async |index, name, kind| services(index).patch(name, json!({"spec": {"type": kind}})).await;
    refused(turn(1, "inner", "LoadBalancer").await, "requested: services.loadbalancers=1")?;
    turn(1, "inner", "NodePort").await?;
    refused(services(1).patch("inner", service("inner", "NodePort", 3)).await, "requested: services.nodeports=1")?;
    quota.set_hard(&[("services.nodeports", "2")]).await?;
    turn(0, "outer", "NodePort").await?;
    eventually("the balancer's room to come back", || turn(1, "inner", "LoadBalancer")).await?;
    quota.wait_used(&[(VMS, "1"), ("services.loadbalancers", "1"), ("services.nodeports", "3")]).await
}

async fn a_tree_counts_at_each_level_and_in_each_namespace(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("tree", 2).await?;
    let root = sandbox.shared_quota(team.name(), json!({"hard": {"services": 3}})).await?;
    let selector = json!({"matchLabels": {TEAM_LABEL: team.name()}});
    let spec = json!({"parent": team.name(), "namespaceSelector": selector, "eachNamespace": {"count/services": 2}});
    sandbox.shared_quota(team[0].name(), spec).await?.wait_condition("Enforced", "True").await?;
    for (namespace, room) in team.namespaces.iter().zip([2, 1]) {
        let services = namespace.objects(Identity::Tenant, Kind::SERVICE);
        for index in 0..room {
            services.create(service(&format!("s{index}"), "ClusterIP", 1)).await?;
        }
        wait_refused(&services, service("more", "ClusterIP", 1)).await?;
    }
    root.wait_used(&[("services", "3")]).await
}

async fn kinds_that_would_loop_are_refused_by_name(sandbox: &Sandbox) -> Result<()> {
    for name in ["count/events", "count/events.events.k8s.io", "count/leases.coordination.k8s.io"] {
        refused(
            sandbox.cluster_quota("loop", &[(TEAM_LABEL, "none")], &[(name, "1")]).await,
            &format!("[{name}]: cannot be counted"),
        )?;
        refused(sandbox.shared_quota("loop", json!({"hard": {name: 1}})).await, "would loop")?;
    }
    Ok(())
}

async fn an_audit_refuses_nothing(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = counted(sandbox, &[("services", "0")]).await?;
    let services = team[0].objects(Identity::Tenant, Kind::SERVICE);
    wait_refused(&services, service("one", "ClusterIP", 1)).await?;
    quota.patch(json!({"metadata": {"annotations": {"tollgate.dev/mode": "Audit"}}})).await?;
    eventually("the audit to begin", || services.create(service("one", "ClusterIP", 1))).await?;
    quota.wait_used(&[("services", "1")]).await
}

async fn a_kind_is_followed_as_it_is_installed_and_removed(sandbox: &Sandbox) -> Result<()> {
    const COUNT: &str = "count/widgets.example.com";
    let_tollgate_list(sandbox, "example.com", &["widgets"]).await?;
    let (team, quota) = counted(sandbox, &[(COUNT, "1")]).await?;
    for (version, api_version) in [("v1", "example.com/v1"), ("v2", "example.com/v2")] {
        quota.wait_condition("Chargeable", "False").await?;
        let served = json!({"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let names = json!({"kind": "Widget", "plural": "widgets"});
        let spec = json!({"group": "example.com", "scope": "Namespaced", "names": names, "versions": [served]});
        sandbox.objects(Kind::CRD).apply("widgets.example.com", json!({"spec": spec})).await?;
        let widgets = |index: usize| team[index].objects(Identity::Admin, Kind::new(api_version, "Widget", "widgets"));
        eventually("the first to be made", || async { widgets(0).create(named("first")).await }).await?;
        ensure!(widgets(1).create(named("second")).await.is_err(), "the limit was passed as the kind came");
        wait_refused(&widgets(1), named("second")).await?;
        quota.wait_condition("Chargeable", "True").await?;
        sandbox.objects(Kind::CRD).delete("widgets.example.com").await?;
        quota.wait_used(&[(COUNT, "0")]).await?;
    }
    Ok(())
}

async fn a_namespace_gets_what_it_needs_and_can_go(sandbox: &Sandbox) -> Result<()> {
    let_tollgate_list(sandbox, "", &["serviceaccounts"]).await?;
    let (team, quota) = counted(sandbox, &[("count/serviceaccounts", "0")]).await?;
    let accounts = Kind::new("v1", "ServiceAccount", "serviceaccounts");
    wait_refused(&team[0].objects(Identity::Tenant, accounts), named("more")).await?;
    // This returns once the controller manager has made the default account.
    let new = sandbox.namespace("new", &[(GATING_LABEL, "true"), (TEAM_LABEL, team.name())]).await?;
    quota.wait_used(&[("count/serviceaccounts", "3")]).await?;
    new.delete().await?;
    quota.wait_used(&[("count/serviceaccounts", "2")]).await
}

async fn secrets_need_a_right_and_the_condition_prints_it(sandbox: &Sandbox) -> Result<()> {
    let team = sandbox.team("secretive", 2).await?;
    let quota = team.quota(&[("secrets", "1")]).await?;
    let is_printed = || async {
        let condition = quota.wait_condition("Enforced", "False").await?.to_string();
        ensure!(
            condition.contains("CannotList") && condition.contains("resources: [secrets], verbs: [list, watch]"),
            condition
        );
        Ok(())
    };
    eventually("the condition to print the rule", is_printed).await?;
    // A request that straddles the start of counting is told to try again.
    let secrets = team[0].objects(Identity::Tenant, Kind::SECRET);
    eventually("a secret to be stored", || async { secrets.create(named("first")).await }).await?;
    let_tollgate_list(sandbox, "", &["secrets"]).await?;
    quota.wait_condition("Enforced", "True").await?;
    wait_refused(&team[1].objects(Identity::Tenant, Kind::SECRET), named("second")).await
}
