//! The conditions that replicas put on the `AAQ`, for faults that may keep the operator from saying anything.
//!
//! Each is there only while it holds. A replica writes one only when its own view changes, so two that disagree do not fight.

use crate::credentials::Credentials;
use crate::leader::leadership::Leadership;
use crate::settings::LiveSettings;
use serde_json::json;
use std::time::Duration;
use tollgate_api::crd::Condition;
use tollgate_api::kind::Kind;
use tollgate_kube::{ApiError, Cluster, Patch};

const LOOK_EVERY: Duration = Duration::from_secs(2);

pub struct Alarms {
    pub cluster: &'static Cluster,
    pub settings: &'static LiveSettings,
    pub credentials: &'static Credentials,
    pub leadership: &'static Leadership,
}

impl Alarms {
    /// It never ends.
    pub async fn keep(&self) {
        let mut told = [None; 2];
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let alarms = [("RenewalOverdue", self.overdue_renewal()), ("Leaderless", self.leadership.vacancy())];
            for ((name, message), told) in alarms.into_iter().zip(&mut told) {
                let holds = Some(message.is_some());
                if *told != holds {
                    match self.publish(name, message).await {
                        Ok(true) => *told = holds,
                        Err(error) if !error.is_outdated() => tracing::warn!(%error, name, "cannot write a condition"),
                        _ => {}
                    }
                }
            }
        }
    }

    fn overdue_renewal(&self) -> Option<String> {
        let terms = self.credentials.terms(self.settings.lifetimes());
        let first = terms.iter().filter(|term| term.is_overdue).min_by_key(|term| term.expires)?;
        Some(format!(
            "the {} certificate should have been renewed by now, and gated namespaces can create no pods after {}; \
             check that the operator runs, and read its log",
            first.certificate,
            jiff::Timestamp::from_second(first.expires).ok()?
        ))
    }

    /// Says whether there was an `AAQ` to tell.
    async fn publish(&self, name: &str, message: Option<String>) -> Result<bool, ApiError> {
        let Some(aaq) = self.settings.aaq() else { return Ok(false) };
        let mut conditions = aaq.status.conditions.unwrap_or_default();
        if conditions.iter().any(|condition| condition.r#type == name) == message.is_some() {
            return Ok(true);
        }
        conditions.retain(|condition| condition.r#type != name);
        conditions.extend(message.map(|message| Condition {
            r#type: name.into(),
            status: "True".into(),
            reason: Some(name.into()),
            message: Some(message),
            last_transition_time: Some(format!("{:.0}", jiff::Timestamp::now())),
            ..Condition::default()
        }));
        let patch =
            json!({"metadata": {"resourceVersion": aaq.meta.resource_version}, "status": {"conditions": conditions}});
        self.cluster.patch(&(Kind::AAQ.path("", &aaq.meta.name) + "/status"), Patch::Merge, &patch).await.map(|()| true)
    }
}
