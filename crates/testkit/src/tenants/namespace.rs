//! A tenant's namespace, and the pods and events in it.

use anyhow::{Context, Result, ensure};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{Event, Pod, ServiceAccount};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Resource};
use serde_json::{Value, json};

use crate::cluster::{Clients, rbac};
use crate::vocabulary::map;
use crate::{Identity, Kind, Named, Objects, PodBuilder, Sandbox, eventually, gates, is_gated};

/// The label that selects a namespace for gating unless the `AAQ` says otherwise.
pub const GATING_LABEL: &str = "application-aware-quota/enable-gating";

/// The label that takes Pod Security off a namespace.
pub const ANY_POD: (&str, &str) = ("pod-security.kubernetes.io/enforce", "privileged");

/// A namespace in which the tenant is `admin` and the viewer has `view`.
#[derive(Clone)]
pub struct Namespace {
    name: String,
    clients: Clients,
}

impl Sandbox {
    /// Makes a namespace with a fresh name, and returns once the tenant can create pods in it.
    pub async fn namespace(&self, prefix: &str, labels: &[(&str, &str)]) -> Result<Namespace> {
        self.namespace_named(&self.unique(prefix), labels).await
    }

    /// Makes a namespace with the gating label, and returns once Tollgate's webhook acts in it.
    pub async fn gated_namespace(&self, prefix: &str) -> Result<Namespace> {
        let namespace = self.namespace(prefix, &[(GATING_LABEL, "true")]).await?;
        namespace.wait_gating().await?;
        Ok(namespace)
    }

    /// As [`Sandbox::namespace`], with this exact name. The namespace may exist already.
    pub async fn namespace_named(&self, name: &str, labels: &[(&str, &str)]) -> Result<Namespace> {
        let admin = self.admin();
        self.objects(Kind::NAMESPACE).apply(name, json!({"metadata": {"labels": map(labels)}})).await?;
        rbac::bind(&admin, name, Identity::Viewer, "view").await?;
        rbac::bind(&admin, name, Identity::Tenant, "admin").await?;
        let namespace = Namespace { name: name.into(), clients: self.clients.clone() };
        eventually(&format!("namespace {name} to accept pods"), || async {
            namespace.api::<ServiceAccount>(Identity::Admin).get("default").await?;
            rbac::check_allowed(
                &admin,
                Identity::Tenant,
                json!({"namespace": name, "verb": "create", "resource": "pods"}),
            )
            .await
        })
        .await?;
        Ok(namespace)
    }
}

impl Namespace {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same namespace, reached through another API server.
    pub fn via(&self, server: &crate::ApiServer) -> Self {
        Self { name: self.name.clone(), clients: server.clients.clone() }
    }

    pub fn api<K>(&self, identity: Identity) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.clients[&identity].clone(), &self.name)
    }

    pub fn pods(&self, identity: Identity) -> Api<Pod> {
        self.api(identity)
    }

    pub fn objects(&self, identity: Identity, kind: Kind) -> Objects {
        Objects::namespaced(&self.clients[&identity], kind, &self.name)
    }

    /// Sets a label on the namespace, or with `None` removes it.
    pub async fn set_label(&self, key: &str, value: Option<&str>) -> Result<()> {
        self.itself().patch(&self.name, json!({"metadata": {"labels": {key: value}}})).await.map(drop)
    }

    /// Sets an annotation on the namespace, or with `None` removes it.
    pub async fn set_annotation(&self, key: &str, value: Option<&str>) -> Result<()> {
        self.itself().patch(&self.name, json!({"metadata": {"annotations": {key: value}}})).await.map(drop)
    }

    /// Deletes the namespace and waits until it has gone, which takes Kubernetes at least 5 s.
    pub async fn delete(&self) -> Result<()> {
        self.itself().delete(&self.name).await?;
        self.itself().wait_gone(&self.name).await
    }

    fn itself(&self) -> Objects {
        self.cluster_objects(Kind::NAMESPACE)
    }

    pub(crate) fn cluster_objects(&self, kind: Kind) -> Objects {
        Objects::cluster(self.admin(), kind)
    }

    pub(crate) fn admin(&self) -> &kube::Client {
        &self.clients[&Identity::Admin]
    }

    /// Whether the API server has Tollgate gate pods here, as a dry run shows.
    pub async fn is_gating(&self) -> Result<bool> {
        // A pod with another gate always gets Tollgate's too, however much room there is.
        let probe = PodBuilder::generated("probe-").gate("sandbox.tollgate.dev/probe");
        let pod = self.objects(Identity::Admin, Kind::POD).dry_run(probe.json()).await?;
        Ok(is_gated(&serde_json::from_value(pod)?))
    }

    pub async fn wait_gating(&self) -> Result<()> {
        eventually(&format!("pods in {} to be gated", self.name), || async {
            ensure!(self.is_gating().await?, "a dry run came back without the gate");
            Ok(())
        })
        .await
    }

    /// Creates a pod as the tenant.
    pub async fn create(&self, pod: PodBuilder) -> Result<Pod> {
        self.create_as(Identity::Tenant, pod).await
    }

    pub async fn create_as(&self, identity: Identity, pod: PodBuilder) -> Result<Pod> {
        Ok(serde_json::from_value(self.objects(identity, Kind::POD).create(pod.json()).await?)?)
    }

    /// Creates a pod that Tollgate gates whether or not it fits, and then considers like any other.
    pub async fn create_gated(&self, pod: PodBuilder) -> Result<Pod> {
        let pod = self.create(pod.gate("sandbox.tollgate.dev/at-first")).await?;
        let only_ours = json!({"spec": {"schedulingGates": [{"name": crate::GATE}]}});
        self.objects(Identity::Tenant, Kind::POD).patch(pod.object_name(), only_ours).await.map(|_| pod)
    }

    /// Deletes all of its pods at once, with no node taking part.
    pub async fn delete_pods(&self) -> Result<()> {
        let at_once = DeleteParams::default().grace_period(0);
        self.pods(Identity::Admin).delete_collection(&at_once, &ListParams::default()).await?;
        Ok(())
    }

    /// The pod as it is now.
    pub async fn pod(&self, pod: &(impl Named + ?Sized)) -> Result<Pod> {
        Ok(self.pods(Identity::Admin).get(pod.object_name()).await?)
    }

    /// The names of the pods without Tollgate's gate, sorted.
    pub async fn released(&self) -> Result<Vec<String>> {
        let pods = self.pods(Identity::Admin).list(&ListParams::default()).await?;
        Ok(pods.iter().filter(|pod| !is_gated(pod)).map(|pod| pod.object_name().into()).collect())
    }

    /// Deletes a pod at once as the tenant, with no node taking part.
    pub async fn delete_pod(&self, pod: &(impl Named + ?Sized)) -> Result<()> {
        self.pods(Identity::Tenant).delete(pod.object_name(), &DeleteParams::default().grace_period(0)).await?;
        Ok(())
    }

    /// Asks, as the tenant, for an in-place resize of one container.
    pub async fn resize(&self, pod: &(impl Named + ?Sized), container: &str, resources: Value) -> Result<Pod> {
        let patch = Patch::Strategic(json!({"spec": {"containers": [{"name": container, "resources": resources}]}}));
        Ok(self.pods(Identity::Tenant).patch_resize(pod.object_name(), &PatchParams::default(), &patch).await?)
    }

    pub async fn is_gated(&self, pod: &(impl Named + ?Sized)) -> Result<bool> {
        Ok(is_gated(&self.pod(pod).await?))
    }

    /// Waits until the pod is without Tollgate's gate.
    pub async fn wait_released(&self, pod: &(impl Named + ?Sized)) -> Result<Pod> {
        let outcome = eventually(&format!("pod {} to be released", pod.object_name()), || async {
            let pod = self.pod(pod).await?;
            ensure!(!is_gated(&pod), "gates {:?}", gates(&pod));
            Ok(pod)
        })
        .await;
        match outcome {
            Ok(pod) => Ok(pod),
            Err(error) => anyhow::bail!("{error:#}; events {:?}", messages(&self.events(pod).await?)),
        }
    }

    /// Waits until Tollgate has said that the pod exceeds a quota, checks that it is still gated, and
    /// returns the message.
    pub async fn wait_held(&self, pod: &(impl Named + ?Sized)) -> Result<String> {
        let name = pod.object_name();
        ensure!(self.is_gated(pod).await?, "pod {name} is not gated");
        let event = self.wait_event(pod, "exceeded quota:").await;
        ensure!(self.is_gated(pod).await?, "pod {name} was released");
        let event = event?;
        ensure!(event.type_.as_deref() == Some("Warning"), "the event is not a warning: {event:?}");
        Ok(event.message.unwrap_or_default())
    }

    /// The events about objects of that name, oldest write first.
    pub async fn events(&self, object: &(impl Named + ?Sized)) -> Result<Vec<Event>> {
        let about = ListParams::default().fields(&format!("involvedObject.name={}", object.object_name()));
        let mut events = self.api::<Event>(Identity::Admin).list(&about).await?.items;
        // Their timestamps are too coarse to sort by.
        events.sort_by_key(|event| {
            event.metadata.resource_version.as_ref().and_then(|version| version.parse::<u64>().ok())
        });
        Ok(events)
    }

    /// Waits for an event about the object whose message contains `text`, and returns the newest.
    pub async fn wait_event(&self, object: &(impl Named + ?Sized), text: &str) -> Result<Event> {
        eventually(&format!("an event about {} that says {text:?}", object.object_name()), || async {
            let events = self.events(object).await?;
            let found =
                events.iter().rfind(|event| event.message.as_ref().is_some_and(|message| message.contains(text)));
            found.cloned().with_context(|| format!("{:?}", messages(&events)))
        })
        .await
    }
}

fn messages(events: &[Event]) -> Vec<&str> {
    events.iter().filter_map(|event| event.message.as_deref()).collect()
}
