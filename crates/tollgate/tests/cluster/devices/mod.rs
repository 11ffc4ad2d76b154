//! Devices by dynamic resource allocation, with the real scheduler and the real controller for claims.

mod gate;
mod names;
mod sharing;
mod swaps;

use crate::Plans;
use crate::fixtures::{Options, Plain};
use crate::support::{limited, refused};
use crate::workloads::{Busy, ask, deploy, expect};
use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::harness::Plan;
use tollgate_testkit::{Identity, Kind, Namespace, PodBuilder, Quota, Sandbox, eventually, own_cluster, tests};

const CLASS: Kind = Kind::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses");
const SLICE: Kind = Kind::new("resource.k8s.io/v1", "ResourceSlice", "resourceslices");
const CLAIM: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");
const TEMPLATE: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates");
const CPU: &str = "requests.cpu";

pub fn add(plans: &mut Plans) {
    let mut busy = Plan::new(|| Box::pin(Busy::start()));
    busy.alone(tests![
        gate::nothing_is_watched_or_asked_unless_a_quota_names_it,
        gate::a_vm_pays_once_in_every_mode,
        swaps::the_agreed_price_outlasts_a_restart,
    ]);
    busy.shared(tests![
        gate::a_waiting_pod_holds_no_device,
        gate::a_shared_claim_is_paid_once_and_for_as_long_as_it_is_allocated,
        gate::a_pod_waits_for_its_claim_and_its_template,
        gate::the_limit_moves_between_the_managed_quota_and_the_gate,
        swaps::a_larger_namesake_gets_no_devices_without_room,
        sharing::a_group_and_a_replacement_get_their_devices,
        sharing::a_cluster_quota_holds_and_a_grant_raises_it,
        sharing::borrowed_devices_are_taken_back,
    ]);
    let mut tuned = Plan::new(|| Box::pin(names::start()));
    tuned.shared(tests![
        names::random_pods_and_claims_cost_what_native_quota_charges,
        names::one_device_is_one_charge_under_each_name,
        names::a_scope_admits_a_priority_class_that_needs_a_quota,
    ]);
    plans.long.push(busy.into());
    plans.short.extend([tuned.into(), own_cluster!(names::where_the_api_is_not_served_the_quota_says_so)]);
}

/// A class of its own, with eight devices that any node can use.
struct Gpus {
    class: String,
    /// Its name in a quota.
    limit: String,
}

impl Gpus {
    async fn publish(sandbox: &Sandbox) -> Result<Self> {
        let class = format!("{}.example.com", sandbox.unique("gpu"));
        let selector = json!({"cel": {"expression": format!("device.driver == '{class}'")}});
        sandbox.objects(CLASS).apply(&class, json!({"spec": {"selectors": [selector]}})).await?;
        let devices: Vec<_> = (0..8).map(|index| json!({"name": format!("gpu-{index}")})).collect();
        let pool = json!({"name": "all", "generation": 1, "resourceSliceCount": 1});
        let spec = json!({"driver": class, "pool": pool, "allNodes": true, "devices": devices});
        sandbox.objects(SLICE).apply(&class, json!({"spec": spec})).await?;
        Ok(Self { limit: limit_on(&class), class })
    }

    /// With a namespace that may have so many, and two CPUs. It has a template `one`.
    async fn limited(sandbox: &Sandbox, count: &str) -> Result<(Self, Namespace, Quota)> {
        let gpus = Self::publish(sandbox).await?;
        let (team, quota) = limited(sandbox, "devices", &[(&gpus.limit, count), (CPU, "2")]).await?;
        gpus.template(&team, "one", 1).await?;
        quota.wait_condition("Enforced", "True").await?;
        Ok((gpus, team, quota))
    }

    fn asking(&self, count: u32) -> Value {
        json!({"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": self.class, "count": count}}]}})
    }

    async fn template(&self, team: &Namespace, name: &str, count: u32) -> Result<Value> {
        team.objects(Identity::Tenant, TEMPLATE).apply(name, json!({"spec": {"spec": self.asking(count)}})).await
    }

    async fn claim(&self, team: &Namespace, name: &str, count: u32) -> Result<Value> {
        team.objects(Identity::Tenant, CLAIM).apply(name, json!({"spec": self.asking(count)})).await
    }
}

fn limit_on(class: &str) -> String {
    format!("{class}.deviceclass.resource.k8s.io/devices")
}

fn by_template(name: &str, template: &str) -> PodBuilder {
    let claims = json!([{"name": "gpu", "resourceClaimTemplateName": template}]);
    PodBuilder::named(name).label("app", name).spec(json!({"resourceClaims": claims}))
}

fn by_claim(name: &str, claim: &str) -> PodBuilder {
    let claims = json!([{"name": "gpu", "resourceClaimName": claim}]);
    PodBuilder::named(name).label("app", name).spec(json!({"resourceClaims": claims}))
}

/// Waits until the scheduler has given this many devices to a namespace's claims.
async fn wait_allocated(team: &Namespace, count: usize) -> Result<()> {
    eventually(&format!("{count} devices to be allocated"), || async {
        let claims = team.objects(Identity::Admin, CLAIM).list().await?;
        let results = claims.iter().filter_map(|claim| claim["status"]["allocation"]["devices"]["results"].as_array());
        let allocated: usize = results.map(Vec::len).sum();
        ensure!(allocated == count, "{allocated} are");
        Ok(())
    })
    .await
}
