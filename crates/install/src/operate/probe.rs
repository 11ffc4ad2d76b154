//! Asks whether the API server reaches a replica that works. A ready pod does not show that: kube-proxy may lag, and a
//! replica whose token has died still answers its kubelet.

use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_api::kind::Kind;
use tollgate_api::names::probe::{ANSWER, KEY};
use tollgate_core::Name;
use tollgate_kube::Cluster;

const EVERY: Duration = Duration::from_secs(5);
/// Longer than one webhook's timeout, so that the API server gets to say which one it cannot reach.
const WITHIN: Duration = Duration::from_secs(12);
/// One failure says little, since a replica may be stopping just then.
const FAILING_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    /// No replica has answered, and nothing has failed for long. What was known before stands.
    #[default]
    Unknown,
    Works,
    Fails(String),
}

#[derive(Default)]
pub struct Probe {
    /// The `AAQ` on which the last probe passed.
    passed: Option<Name>,
    failing_since: Option<Instant>,
}

async fn ask(cluster: &Cluster, aaq: &str) -> Reach {
    let patch = json!({"spec": {"workload": {"nodeSelector": {KEY: ""}}}});
    match cluster.with_deadline(WITHIN).try_patch(&Kind::AAQ.path("", aaq), &patch).await {
        Ok(warnings) if warnings.iter().any(|warning| warning.contains(ANSWER)) => Reach::Works,
        // The API server has yet to load the webhooks, or the replica is of an earlier release.
        Ok(_) => Reach::Unknown,
        Err(error) => Reach::Fails(error.to_string().chars().take(1000).collect()),
    }
}

impl Probe {
    /// `fails_open` says that the webhook does so, as while Tollgate is suspended.
    pub async fn run(&mut self, cluster: &Cluster, aaq: &Name, fails_open: bool) -> Reach {
        let began = Instant::now();
        let reach = match ask(cluster, aaq).await {
            Reach::Unknown if fails_open => {
                Reach::Fails("the API server reaches no replica through the Service".into())
            }
            reach => reach,
        };
        self.passed = (reach == Reach::Works).then(|| aaq.clone());
        self.failing_since = matches!(reach, Reach::Fails(_)).then(|| self.failing_since.unwrap_or(began));
        if self.failing_since.is_some_and(|since| began - since < FAILING_FOR) { Reach::Unknown } else { reach }
    }

    /// Returns once a probe fails that passed before.
    pub async fn until_it_fails(&mut self, cluster: &Cluster) {
        let Some(aaq) = self.passed.take() else { return std::future::pending().await };
        sleep(EVERY).await;
        while ask(cluster, &aaq).await == Reach::Works {
            sleep(EVERY).await;
        }
    }
}
