//! The `AAQ`'s status, as HCO reads it. Nothing that a tenant does enters into it.

use super::aaq::StoredAaq;
use super::deployment::REPLICAS;
use super::probe::Reach;
use super::rollout::Rollout;
use anyhow::{Context, Result};
use serde_json::json;
use tollgate_api::crd::Condition;
use tollgate_api::crd::aaq::AaqStatus;
use tollgate_api::kind::Kind;
use tollgate_kube::{Cluster, Patch};

/// What a pass has found.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// Tollgate is being removed, and this says how far that has got.
    pub deleting: Option<String>,
    /// Everything has been written as the settings and this release want it.
    pub applied: bool,
    pub registered: bool,
    pub rollout: Rollout,
    pub reach: Reach,
    /// Something that an administrator must put right: a reason and a message.
    pub fault: Option<(&'static str, String)>,
}

impl Findings {
    pub fn deleting(message: &str) -> Self {
        Self { deleting: Some(message.chars().take(1000).collect()), ..Self::default() }
    }

    pub fn fault(reason: &'static str, message: String) -> Self {
        Self { fault: Some((reason, message)), ..Self::default() }
    }
}

fn status(before: &AaqStatus, found: &Findings, version: &str, now: &str) -> AaqStatus {
    let Findings { deleting, applied, registered, rollout, reach, fault } = found;
    let was = |kind: &str| before.conditions.iter().flatten().find(|condition| condition.r#type == kind);
    let unreachable = match (reach, was("Available")) {
        (Reach::Fails(why), _) => Some(why.clone()),
        (Reach::Works, _) => None,
        (Reach::Unknown, Some(was)) if was.status == "True" => None,
        (Reach::Unknown, _) => Some("the API server has not reached a replica through the Service yet".into()),
    };
    let done = *applied && *registered && rollout.replaced && rollout.ready >= REPLICAS && unreachable.is_none();
    let observed = if done { Some(version) } else { before.observed_version.as_deref() };
    let phase = match observed {
        _ if deleting.is_some() => "Deleting",
        _ if fault.is_some() => "Error",
        None => "Deploying",
        Some(observed) if observed != version => "Upgrading",
        Some(_) => "Deployed",
    };

    let was_progressing = was("Progressing").is_some_and(|condition| condition.status == "True");
    let replicas = || format!("{} of {REPLICAS} replicas are ready", rollout.ready.min(REPLICAS));
    // A rollout is under way until its last old pod has gone. Otherwise a missing replica is a loss.
    let is_changing = phase != "Deployed" || rollout.updating || (was_progressing && rollout.leaving);
    let rolling = !done && fault.is_none() && is_changing;
    let available = match (rollout.ready, unreachable) {
        _ if deleting.is_some() => (false, "Deleting", "Tollgate is being removed".into()),
        (0, _) => (false, "NoReplica", replicas()),
        _ if !registered => (false, "NotRegistered", "the webhooks are not registered yet".into()),
        (_, Some(why)) => (false, "NotWorking", why),
        _ => (true, "Serving", replicas()),
    };
    let progressing = match phase {
        _ if !rolling => (false, phase, String::new()),
        "Deployed" => (true, "RollingOut", replicas()),
        _ => (true, phase, deleting.clone().unwrap_or_else(replicas)),
    };
    let degraded = match (fault, &rollout.stuck) {
        (Some((reason, message)), _) => (true, *reason, message.clone()),
        (_, Some(message)) if !done => (true, "RolloutStuck", message.clone()),
        _ if phase == "Deployed" && rollout.ready < if rolling { 1 } else { REPLICAS } => {
            (true, "ReplicasMissing", replicas())
        }
        _ if phase == "Deployed" && matches!(reach, Reach::Fails(_)) => (true, available.1, available.2.clone()),
        _ => (false, "AsExpected", String::new()),
    };

    let condition = |(kind, (holds, reason, message)): (&str, (bool, &str, String))| {
        let status = if holds { "True" } else { "False" };
        let since = was(kind).filter(|was| was.status == status).and_then(|was| was.last_transition_time.clone());
        let since = since.or_else(|| Some(now.into()));
        Condition {
            r#type: kind.into(),
            status: status.into(),
            reason: Some(reason.into()),
            message: Some(message).filter(|message| !message.is_empty()),
            observed_generation: None,
            last_heartbeat_time: since.clone(),
            last_transition_time: since,
        }
    };
    let conditions = [("Available", available), ("Progressing", progressing), ("Degraded", degraded)];
    let is_ours = |condition: &Condition| conditions.iter().any(|(kind, _)| condition.r#type == *kind);
    let of_replicas: Vec<_> = before.conditions.iter().flatten().filter(|was| !is_ours(was)).cloned().collect();
    AaqStatus {
        phase: Some(phase.into()),
        operator_version: Some(version.into()),
        target_version: Some(version.into()),
        observed_version: observed.map(Into::into),
        conditions: Some(conditions.map(condition).into_iter().chain(of_replicas).collect()),
        // The leading replica writes this.
        trusted: before.trusted.clone(),
    }
}

/// Writes the status if it has changed, and only on the `AAQ` as the pass read it.
pub async fn report(cluster: &Cluster, aaq: &StoredAaq, found: &Findings, version: &str) -> Result<()> {
    let (before, meta) = (aaq.status(), &aaq.metadata);
    let mut status = status(&before, found, version, &format!("{:.0}", jiff::Timestamp::now()));
    for condition in status.conditions.iter_mut().flatten() {
        condition.observed_generation = Some(meta.generation);
    }
    if status == before {
        return Ok(());
    }
    let path = format!("{}/status", Kind::AAQ.path("", &meta.name));
    let patch = json!({"metadata": {"resourceVersion": meta.resource_version}, "status": status});
    match cluster.patch(&path, Patch::Merge, &patch).await {
        Err(error) if error.is_outdated() => Ok(()),
        outcome => outcome.context("cannot write the AAQ's status"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(ready: i32, replaced: bool) -> Findings {
        let rollout = Rollout { ready, replaced, updating: !replaced, ..Rollout::default() };
        Findings { applied: true, registered: true, rollout, reach: Reach::Works, ..Findings::default() }
    }

    #[test]
    fn follows_an_installation_through_its_life() {
        let mut current = AaqStatus::default();
        let mut step = |found: Findings, version: &str| {
            current = status(&current, &found, version, "now");
            let holding = current.conditions.iter().flatten().filter(|condition| condition.status == "True");
            let holding: Vec<_> = holding.map(|condition| condition.r#type.as_str()).collect();
            let observed = current.observed_version.as_deref().unwrap_or("-");
            format!("{} {observed} {}", current.phase.as_deref().unwrap(), holding.join("+"))
        };
        assert_eq!(step(Findings::default(), "1"), "Deploying - Progressing");
        assert_eq!(step(Findings { reach: Reach::Unknown, ..found(2, true) }, "1"), "Deploying - Progressing");
        assert_eq!(step(found(1, true), "1"), "Deploying - Available+Progressing");
        assert_eq!(step(found(2, true), "1"), "Deployed 1 Available");
        assert_eq!(step(found(1, true), "1"), "Deployed 1 Available+Degraded");
        assert_eq!(step(Findings { reach: Reach::Unknown, ..found(2, true) }, "1"), "Deployed 1 Available");
        assert_eq!(step(Findings { reach: Reach::Fails("why".into()), ..found(2, true) }, "1"), "Deployed 1 Degraded");
        assert_eq!(step(found(0, true), "1"), "Deployed 1 Degraded");
        assert_eq!(step(found(2, false), "1"), "Deployed 1 Available+Progressing");
        let leaving =
            Findings { rollout: Rollout { ready: 2, leaving: true, ..Rollout::default() }, ..found(2, false) };
        assert_eq!(step(leaving.clone(), "1"), "Deployed 1 Available+Progressing");
        assert_eq!(step(found(2, true), "1"), "Deployed 1 Available");
        // An eviction is no rollout.
        assert_eq!(step(leaving, "1"), "Deployed 1 Available");
        // The old release's pods are ready, and the Deployment has not been rewritten yet.
        assert_eq!(step(Findings { applied: false, ..found(2, true) }, "2"), "Upgrading 1 Available+Progressing");
        assert_eq!(step(found(3, false), "2"), "Upgrading 1 Available+Progressing");
        assert_eq!(step(found(2, true), "2"), "Deployed 2 Available");
        let invalid = Findings { fault: Some(("InvalidSettings", "why".into())), ..found(2, true) };
        assert_eq!(step(invalid, "2"), "Error 2 Available+Degraded");
        assert_eq!(step(Findings::deleting(""), "2"), "Deleting 2 Progressing");
    }
}
