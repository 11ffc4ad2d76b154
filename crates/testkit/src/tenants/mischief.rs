//! What a noisy tenant does, mostly by accident, and the webhooks of other products that it does it with.

use super::neighbours::idle_pod;
use crate::{
    GATE, GATING_LABEL, Identity, Kind, Namespace, Objects, PodBuilder, Port, Quota, Registration, Sandbox, TEAM_LABEL,
    Verdict, Webhook, claim_of, eventually, items, text,
};
use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use std::convert::Infallible;
use std::time::Duration;
use tokio::time::sleep;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mischief {
    /// It creates a claim that exists, again and again, each time with another long class name.
    LongNames,
    /// In each of 450 namespaces, the create of a claim fails.
    RepeatedRestore,
    /// A webhook is down for two namespaces that have many pods to release.
    WebhookDown,
    /// One is down for four pods that would fill the shared quota.
    WebhookDownForLargePods,
    WebhookHangs,
    WebhookSaysConflict,
    /// A Deployment's pod is refused between Tollgate's two calls.
    RefusedByPodSecurity,
    /// The same after both.
    RefusedByWebhook,
    /// 1,000 pods wait, and small jobs keep changing which limit binds.
    EventStorm,
    /// 80 pods of 1 MB wait.
    LargePods,
    /// A later webhook removes each pod's token volume.
    TokenRemoved,
    /// It creates pods that have the gate already, under no quota.
    RestoredPods,
}

/// The namespaces in which one mischief is made. Its namespaces and large pods cost the API server most, so their number goes
/// with the square of its size.
pub(super) struct Den {
    pub mischief: Mischief,
    pub namespaces: Vec<Namespace>,
    quotas: Vec<Quota>,
    /// The claims of namespaces that have no tenant.
    others: Vec<Objects>,
    webhook: Option<(Webhook, Registration)>,
    /// Nothing listens on it.
    _closed: Port,
    size: usize,
}

impl Mischief {
    pub const ALL: [Self; 12] = [
        Self::LongNames,
        Self::RepeatedRestore,
        Self::WebhookDown,
        Self::WebhookDownForLargePods,
        Self::WebhookHangs,
        Self::WebhookSaysConflict,
        Self::RefusedByPodSecurity,
        Self::RefusedByWebhook,
        Self::EventStorm,
        Self::LargePods,
        Self::TokenRemoved,
        Self::RestoredPods,
    ];

    pub fn describe(self) -> &'static str {
        match self {
            Self::LongNames => "repeat a failing claim create with long names",
            Self::RepeatedRestore => "fail a claim create in each of many namespaces",
            Self::WebhookDown => "have a webhook down for many pods",
            Self::WebhookDownForLargePods => "have a webhook down for pods that fill the quota",
            Self::WebhookHangs => "have a webhook hang",
            Self::WebhookSaysConflict => "have a webhook deny with 409",
            Self::RefusedByPodSecurity => "retry a pod that Pod Security refuses",
            Self::RefusedByWebhook => "retry a pod that a webhook refuses",
            Self::EventStorm => "keep changing why many pods wait",
            Self::LargePods => "queue pods of 1 MB",
            Self::TokenRemoved => "have a webhook remove token volumes",
            Self::RestoredPods => "restore waiting pods before their quota",
        }
    }

    /// The patch that takes the token volume off the pod of a review.
    pub fn without_token(request: &Value) -> Vec<Value> {
        let volumes = items(&request["object"]["spec"]["volumes"]);
        let has_token = volumes.iter().any(|volume| text(&volume["name"]).starts_with("kube-api-access-"));
        let paths = ["/spec/volumes", "/spec/containers/0/volumeMounts"];
        paths.into_iter().filter(|_| has_token).map(|path| json!({"op": "remove", "path": path})).collect()
    }

    async fn verdict(self, request: Value) -> Verdict {
        match self {
            Self::WebhookHangs => std::future::pending().await,
            Self::WebhookSaysConflict => Verdict::DenyAs(409),
            Self::TokenRemoved => {
                let for_good = json!({"op": "add", "path": "/spec/automountServiceAccountToken", "value": false});
                Verdict::Patch(Self::without_token(&request).into_iter().chain([for_good]).collect())
            }
            _ => Verdict::Deny("this pod is not wanted".into()),
        }
    }
}

const AT_ONCE: usize = 8;
/// Time for what has been set in motion to do its harm.
const TAKES_HOLD: Duration = Duration::from_secs(2);
const STORM_LIMITS: [(&str, &str); 2] = [("requests.memory", "10Mi"), ("requests.ephemeral-storage", "10Mi")];

fn taken() -> Value {
    claim_of("taken", "1Gi", "")
}

async fn create_all(namespace: &Namespace, count: usize, pod: PodBuilder) -> Result<()> {
    let creates = stream::iter(0..count).map(|_| namespace.create(pod.clone())).buffer_unordered(AT_ONCE);
    creates.try_for_each(|_| std::future::ready(Ok(()))).await
}

impl Den {
    pub async fn prepare(sandbox: &Sandbox, mischief: Mischief, team: &str, size: usize) -> Result<Self> {
        use Mischief::*;
        let name = sandbox.unique("noisy");
        let labels = [
            (GATING_LABEL, "true"),
            (TEAM_LABEL, if mischief == RestoredPods { "none" } else { team }),
            ("den", &name),
        ];
        let (closed, mut namespaces, mut quotas) = (Port::reserve()?, Vec::new(), Vec::new());
        for _ in 0..=usize::from(mischief == WebhookDown) {
            let namespace = sandbox.namespace("noisy", &labels).await?;
            namespace.wait_gating().await?;
            match mischief {
                RestoredPods => {}
                EventStorm => quotas.push(namespace.quota("own", &STORM_LIMITS).await?),
                LongNames => drop(namespace.objects(Identity::Tenant, Kind::CLAIM).create(taken()).await?),
                RefusedByPodSecurity => {
                    namespace.set_label("pod-security.kubernetes.io/enforce", Some("restricted")).await?
                }
                RepeatedRestore | RefusedByWebhook | TokenRemoved => {}
                _ => quotas.push(namespace.quota("own", &[("pods", "0")]).await?),
            }
            namespaces.push(namespace);
        }
        futures::future::try_join_all(quotas.iter().map(Quota::wait_status)).await?;

        let bare = async |index| {
            let name = format!("{name}-{index}");
            sandbox.objects(Kind::NAMESPACE).apply(&name, json!({"metadata": {"labels": crate::map(&labels)}})).await?;
            let claims = Objects::namespaced(&sandbox.admin(), Kind::CLAIM, &name);
            eventually("a new namespace to take a claim", || claims.create(taken())).await.map(|_| claims)
        };
        let count = if mischief == RepeatedRestore { (450 * size * size).div_ceil(10_000) } else { 0 };
        let others = stream::iter(0..count).map(bare).buffered(AT_ONCE).try_collect().await?;

        let registration = match mischief {
            TokenRemoved => Some(Registration::mutating(&name)),
            RefusedByWebhook => Some(Registration::validating(&name)),
            WebhookDown | WebhookDownForLargePods | WebhookHangs | WebhookSaysConflict => {
                Some(Registration::validating(&name).on(&["UPDATE"], &["pods"]))
            }
            _ => None,
        };
        let mut webhook = None;
        if let Some(registration) = registration {
            let registration =
                registration.merge(json!({"timeoutSeconds": 10, "namespaceSelector": {"matchLabels": {"den": name}}}));
            let server = Webhook::start(sandbox, move |request| mischief.verdict(request)).await?;
            let address = if matches!(mischief, WebhookDown | WebhookDownForLargePods) {
                closed.address()
            } else {
                server.address()
            };
            server.register_at(sandbox, &registration, &format!("https://{address}")).await?;
            webhook = Some((server, registration));
        }
        Ok(Self { mischief, namespaces, quotas, others, webhook, _closed: closed, size })
    }

    fn scaled(&self, count: usize) -> usize {
        (count * self.size).div_ceil(100)
    }

    async fn create_with_a_long_name(&self) {
        let mut claim = taken();
        claim["spec"]["volumeAttributesClassName"] =
            std::iter::repeat_with(fastrand::lowercase).take(240).collect::<String>().into();
        let _ = self.namespaces[0].objects(Identity::Tenant, Kind::CLAIM).create(claim).await;
    }

    pub async fn begin(&self) -> Result<()> {
        use Mischief::*;
        for namespace in &self.namespaces {
            let (large, small) = (idle_pod("large-", "2"), idle_pod("small-", "0"));
            match self.mischief {
                LongNames => {
                    stream::iter(0..self.scaled(400))
                        .for_each_concurrent(AT_ONCE, |_| self.create_with_a_long_name())
                        .await
                }
                RepeatedRestore => {
                    let again = async |claims: &Objects| drop(claims.create(taken()).await);
                    stream::iter(&self.others).for_each_concurrent(AT_ONCE, again).await;
                }
                WebhookDown => create_all(namespace, self.scaled(200), small).await?,
                WebhookDownForLargePods | WebhookSaysConflict => create_all(namespace, 4, large).await?,
                WebhookHangs => {
                    create_all(namespace, 4, large).await?;
                    create_all(namespace, self.scaled(200), small).await?;
                }
                RefusedByPodSecurity | RefusedByWebhook => {
                    let (app, spec) = (json!({"app": "doomed"}), idle_pod("", "1").json()["spec"].take());
                    let template = json!({"metadata": {"labels": app}, "spec": spec});
                    let deployment = json!({"spec": {"selector": {"matchLabels": app}, "template": template}});
                    namespace.objects(Identity::Tenant, Kind::DEPLOYMENT).apply("doomed", deployment).await?;
                }
                EventStorm => {
                    namespace.create(small.clone().memory("5Mi")).await?;
                    create_all(
                        namespace,
                        self.scaled(1000),
                        small.requests(&[("memory", "6Mi"), ("ephemeral-storage", "6Mi")]),
                    )
                    .await?;
                }
                LargePods => {
                    create_all(
                        namespace,
                        self.scaled(self.scaled(80)),
                        small.first_container(json!({"args": ["x".repeat(1_000_000)]})),
                    )
                    .await?
                }
                TokenRemoved => create_all(namespace, 1, idle_pod("tokenless-", "1")).await?,
                RestoredPods => create_all(namespace, self.scaled(100), small.gate(GATE)).await?,
            }
        }
        if self.webhook.is_some() {
            self.set_pod_limits("10k").await?;
        }
        sleep(TAKES_HOLD).await;
        Ok(())
    }

    async fn set_pod_limits(&self, pods: &str) -> Result<()> {
        for quota in &self.quotas {
            quota.set_hard(&[("pods", pods)]).await?;
            quota.wait_status().await?;
        }
        Ok(())
    }

    pub async fn go_on(&self) -> Infallible {
        let namespace = &self.namespaces[0];
        loop {
            match self.mischief {
                Mischief::LongNames => {
                    self.create_with_a_long_name().await;
                    sleep(Duration::from_millis(2000) / self.size as u32).await;
                }
                Mischief::EventStorm => {
                    let job = namespace.create(idle_pod("job-", "0").requests(&[("ephemeral-storage", "5Mi")])).await;
                    sleep(TAKES_HOLD).await;
                    if let Ok(job) = job {
                        let _ = namespace.delete_pod(&job).await;
                    }
                    sleep(TAKES_HOLD).await;
                }
                _ => std::future::pending().await,
            }
        }
    }

    pub async fn mend(&self, sandbox: &Sandbox) -> Result<()> {
        let Some((webhook, registration)) = &self.webhook else { return Ok(()) };
        webhook.unregister(sandbox, registration).await
    }

    pub async fn tidy(&self) -> Result<()> {
        for namespace in &self.namespaces {
            namespace.objects(Identity::Admin, Kind::DEPLOYMENT).delete("doomed").await?;
            namespace.delete_pods().await?;
        }
        if self.webhook.is_some() { self.set_pod_limits("0").await } else { Ok(()) }
    }
}
