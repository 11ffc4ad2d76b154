//! What needs an API server with other settings.

use super::*;
use crate::fixtures::HIGH;
use crate::support::rounds;
use fastrand::Rng;
use futures::future::try_join_all;
use tollgate_testkit::UNIT;

/// Classes may have extended resource names, and the priority class [`HIGH`] needs a quota.
pub async fn start() -> Result<Plain> {
    let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": [HIGH]});
    let limited = json!([{"resource": "pods", "matchScopes": [scope]}]);
    let version = "apiserver.config.k8s.io/v1";
    let quota = json!({"apiVersion": version, "kind": "ResourceQuotaConfiguration", "limitedResources": limited});
    let plugins = json!([{"name": "ResourceQuota", "configuration": quota}]);
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(
        &file,
        json!({"apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins}).to_string(),
    )?;
    let configuration = format!("--admission-control-config-file={}", file.path().display());
    let api_server_args = vec!["--feature-gates=DRAExtendedResource=true".into(), configuration];
    Plain::start(Options { no_scheduler: true, api_server_args, ..Options::default() }).await
}

/// The class's own name in a quota, the extended name that every class has, and the one that it is given here.
async fn named_class(sandbox: &Sandbox) -> Result<(String, [String; 3])> {
    let class = sandbox.unique("named");
    let extended = format!("example.com/{class}");
    sandbox.objects(CLASS).apply(&class, json!({"spec": {"extendedResourceName": extended}})).await?;
    let implicit = format!("requests.deviceclass.resource.kubernetes.io/{class}");
    Ok((class.clone(), [limit_on(&class), implicit, format!("requests.{extended}")]))
}

fn random_spec(classes: &[String], rng: &mut Rng) -> Value {
    let ask = |rng: &mut Rng| {
        let class = &classes[rng.usize(..classes.len())];
        match rng.u8(..6) {
            0 => json!({"deviceClassName": class, "allocationMode": "All"}),
            1 => json!({"deviceClassName": class}),
            _ => json!({"deviceClassName": class, "count": rng.u32(1..9)}),
        }
    };
    let named = |mut request: Value, index: usize| {
        request["name"] = format!("r{index}").into();
        request
    };
    let request = |rng: &mut Rng| match (rng.u8(..4), ask(rng)) {
        (0, _) => json!({"firstAvailable": Vec::from_iter((0..rng.usize(1..4)).map(|index| named(ask(rng), index)))}),
        (1, mut exactly) => {
            exactly["adminAccess"] = true.into();
            json!({"exactly": exactly})
        }
        (_, exactly) => json!({"exactly": exactly}),
    };
    json!({"devices": {"requests": Vec::from_iter((0..rng.usize(1..4)).map(|index| named(request(rng), index)))}})
}

/// Each round has 50 pods, and 50 claims or more. Native quota counts them under each class's own name.
pub async fn random_pods_and_claims_cost_what_native_quota_charges(sandbox: &Sandbox) -> Result<()> {
    let (classes, names): (Vec<_>, Vec<_>) =
        try_join_all([(); 3].map(|()| named_class(sandbox))).await?.into_iter().unzip();
    let plenty = |names: Vec<&String>| json!({"hard": Value::from_iter(names.into_iter().map(|name| (name, "1M")))});
    for seed in rounds(2)? {
        let (mut rng, team) = (Rng::with_seed(seed), sandbox.gated_namespace("random").await?);
        team.set_label("resource.kubernetes.io/admin-access", Some("true")).await?;
        let native = team.native_quota("native", plenty(names.iter().map(|names| &names[0]).collect())).await?;
        let ours = team.quota_with("ours", plenty(names.iter().flatten().collect())).await?;
        let (mut sources, mut pods) = (Vec::new(), Vec::new());
        for index in 0..50 {
            let (name, spec) = (format!("s{index}"), random_spec(&classes, &mut rng));
            let (kind, field, spec) = match rng.bool() {
                true => (CLAIM, "resourceClaimName", spec),
                false => (TEMPLATE, "resourceClaimTemplateName", json!({"spec": spec})),
            };
            team.objects(Identity::Tenant, kind).apply(&name, json!({"spec": spec})).await?;
            sources.push(json!({"name": name, field: name}));
            let earlier = (index > 0 && rng.bool()).then(|| &sources[rng.usize(..index)]);
            let claims = Vec::from_iter(earlier.into_iter().chain(sources.last()));
            pods.push(PodBuilder::named(&name).spec(json!({"resourceClaims": claims})));
        }
        try_join_all(pods.into_iter().map(|pod| team.create(pod))).await?;
        eventually(&format!("the quotas of seed {seed} to agree"), || async {
            ensure!(team.released().await?.len() == 50, "some pods wait");
            let (native, ours) = (native.used().await?, ours.used().await?);
            for [own, implicit, extended] in &names {
                let charged = native.get(own).filter(|charged| **charged > UNIT);
                ensure!(
                    charged.is_some() && [own, implicit, extended].iter().all(|it| ours.get(*it) == charged),
                    "{native:?} {ours:?}"
                );
            }
            Ok(())
        })
        .await?;
    }
    Ok(())
}

pub async fn one_device_is_one_charge_under_each_name(sandbox: &Sandbox) -> Result<()> {
    let (class, names) = named_class(sandbox).await?;
    let gpus = Gpus { limit: limit_on(&class), class };
    for limit in &names {
        let (team, quota) = limited(sandbox, "names", &[(limit, "3")]).await?;
        gpus.template(&team, "one", 1).await?;
        team.wait_released(&team.create(by_template("claimed", "one")).await?).await?;
        for (pod, name) in ["implicit", "extended"].into_iter().zip(&names[1..]) {
            let one = [(name.trim_start_matches("requests."), "1")];
            team.wait_released(&team.create(PodBuilder::named(pod).limits(&one)).await?).await?;
        }
        quota.wait_used(&[(limit, "3")]).await?;
        team.wait_held(&team.create(by_template("fourth", "one")).await?).await?;
    }
    Ok(())
}

pub async fn a_scope_admits_a_priority_class_that_needs_a_quota(sandbox: &Sandbox) -> Result<()> {
    let (team, urgent) =
        (sandbox.gated_namespace("urgent").await?, |name| PodBuilder::named(name).priority_class(HIGH));
    let is_refused = || async {
        let outcome = team.objects(Identity::Tenant, Kind::POD).dry_run(urgent("unwelcome").json()).await;
        refused(outcome, "insufficient quota to match these scopes")
    };
    is_refused().await?;
    let scope = json!({"scopeName": "PriorityClass", "operator": "In", "values": [HIGH]});
    let quota =
        team.quota_with("urgent", json!({"hard": {"pods": 1}, "scopeSelector": {"matchExpressions": [scope]}})).await?;
    quota.wait_condition("Enforced", "True").await?;
    team.wait_released(&eventually("the class to be admitted", || team.create(urgent("first"))).await?).await?;
    team.wait_held(&team.create(urgent("second")).await?).await?;
    quota.delete().await?;
    eventually("the class to be refused again", is_refused).await
}

pub async fn where_the_api_is_not_served_the_quota_says_so() -> Result<()> {
    let api_server_args = vec!["--runtime-config=resource.k8s.io/v1=false".into()];
    let cluster = Plain::start(Options { no_scheduler: true, api_server_args, ..Options::default() }).await?;
    let hard = [(&*limit_on("gpu.example.com"), "1"), ("requests.nvidia.com/gpu", "1")];
    let (team, quota) = limited(&cluster, "unserved", &hard).await?;
    assert_eq!(quota.wait_condition("Chargeable", "False").await?["reason"], "DevicesNotServed");
    let pod = |name| PodBuilder::named(name).limits(&[("nvidia.com/gpu", "1")]);
    team.wait_released(&team.create(pod("first")).await?).await?;
    team.wait_held(&team.create(pod("second")).await?).await.map(drop)
}
