//! Who may write and read what.

use super::*;
use tollgate_testkit::Objects;

pub async fn a_bad_tree_is_refused_with_its_cause(sandbox: &Sandbox) -> Result<()> {
    let (Halves { root, owner, .. }, nodes) = (Halves::of(sandbox, CPU, 2).await?, sandbox.objects(Kind::SHARED_QUOTA));
    for (spec, cause) in [
        (json!({"parent": "nobody"}), "does not exist"),
        (json!({"parent": root, "guaranteed": {CPU: 1}}), "add up to 5"),
        (json!({"parent": root, "weight": 1001}), "1000"),
    ] {
        refused(nodes.apply(&format!("{root}-bad"), json!({"spec": spec})).await, cause)?;
    }
    refused(nodes.patch(&root, json!({"spec": {"parent": owner.name()}})).await, "its own ancestor")?;
    refused(nodes.delete(&root).await, "has children")
}

pub async fn a_lead_divides_their_share_and_cannot_raise_it(sandbox: &Sandbox) -> Result<()> {
    let Halves { owner, borrower, .. } = Halves::of(sandbox, CPU, 2).await?;
    let (own, sub) = (owner.name(), format!("{}-sub", owner.name()));
    let rule = |verbs: &[&str], names: &[&str]| json!({"apiGroups": ["tollgate.dev"], "resources": ["sharedquotas", "grants"], "verbs": verbs, "resourceNames": names});
    let rules = json!([rule(&["get", "create", "patch", "delete"], &[]), rule(&["divide"], &[own])]);
    sandbox.set_rules(Identity::Viewer, rules).await?;
    let nodes = Objects::cluster(&sandbox.client(Identity::Viewer), Kind::SHARED_QUOTA);
    let spec = json!({"parent": own, "namespaceSelector": {}, "hard": {CPU: 1}, "guaranteed": {CPU: 1}});
    nodes.apply(&sub, json!({"spec": spec})).await?;

    refused(nodes.patch(own, json!({"spec": {"weight": 9}})).await, "divide")?;
    refused(nodes.patch(&sub, json!({"spec": {"parent": borrower.name()}})).await, "divide")?;
    // Its selector matches every namespace, and reaches only the lead's own.
    wait_status(sandbox, &sub, |status| status["hard"][CPU] == "1").await?;
    borrower.wait_released(&borrower.create(PodBuilder::named("outside").cpu("2")).await?).await?;
    owner.wait_held(&owner.create(PodBuilder::named("inside").cpu("2")).await?).await?;

    let grants = Objects::cluster(&sandbox.client(Identity::Viewer), Kind::GRANT);
    let grant = |name: &str| {
        let quota = json!({"kind": "SharedQuota", "name": name});
        json!({"spec": {"quota": quota, "extra": {CPU: 1}, "until": "2999-01-01T00:00:00Z"}})
    };
    refused(grants.apply(&sub, grant(own)).await, "divide")?;
    grants.apply(&sub, grant(&sub)).await?;
    owner.wait_released("inside").await?;
    refused(nodes.delete(&sub).await, "delete its grants first")?;
    grants.delete(&sub).await?;

    // A finalizer lets them give a deleted node a child, which then has no parent.
    let stray = format!("{own}-stray");
    nodes.patch(&sub, json!({"metadata": {"finalizers": ["example.com/a-while"]}})).await?;
    nodes.delete(&sub).await?;
    let spec = json!({"parent": sub, "namespaceSelector": {}, "hard": {CPU: 0}});
    nodes.apply(&stray, json!({"spec": spec})).await?;
    nodes.patch(&stray, json!({"metadata": {"annotations": {"tollgate.dev/ancestors": null}}})).await?;
    nodes.patch(&sub, json!({"metadata": {"finalizers": null}})).await?;
    wait_status(sandbox, &stray, |status| status["conditions"].to_string().contains("MissingParent")).await?;
    borrower.delete_pod("outside").await?;
    borrower.wait_released(&borrower.create(PodBuilder::named("still-outside").cpu("1")).await?).await?;
    sandbox.objects(Kind::SHARED_QUOTA).delete(&stray).await
}

pub async fn the_label_counts_only_from_creation(sandbox: &Sandbox) -> Result<()> {
    let Halves { owner: other, borrower: team, .. } = Halves::of(sandbox, CPU, 2).await?;
    team.create(PodBuilder::named("ordinary").cpu("1")).await?;
    team.create(reclaimable("borrower").cpu("3")).await?;
    let (pods, labelled) =
        (team.objects(Identity::Tenant, Kind::POD), |it| json!({"metadata": {"labels": {RECLAIMABLE: it}}}));
    refused(pods.patch("ordinary", labelled(Some("true"))).await, RECLAIMABLE)?;
    refused(pods.patch("borrower", labelled(None)).await, RECLAIMABLE)?;
    // Nor does any other edit make a borrower ordinary.
    pods.patch("borrower", json!({"metadata": {"generateName": "other-"}})).await?;
    other.wait_released(&other.create(PodBuilder::named("web").cpu("2")).await?).await.map(drop)
}

pub async fn a_tenant_sees_their_own_node_and_the_limits_above_it(sandbox: &Sandbox) -> Result<()> {
    let Halves { root, owner, borrower } = Halves::of(sandbox, CPU, 2).await?;
    borrower.create(reclaimable("secret-project")).await?;
    eventually("status to draw the tenant's branch", || async {
        let status = ask(sandbox, &owner, "status").await?;
        ensure!(status.contains(&root) && status.contains(&format!("└─ {} {CPU} 2 0", owner.name())), "{status}");
        ensure!(!status.contains("secret-project") && !status.contains(borrower.name()), "{status}");
        Ok(())
    })
    .await
}
