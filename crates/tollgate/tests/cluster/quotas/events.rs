//! What a waiting pod is told.

use anyhow::Result;
use tollgate_testkit::{PodBuilder, Sandbox};

use crate::support::limited;

pub async fn an_event_is_renewed_only_when_the_reason_changes(sandbox: &Sandbox) -> Result<()> {
    let (team, quota) = limited(sandbox, "events", &[("cpu", "4"), ("memory", "1Gi")]).await?;
    let pod = team.create(PodBuilder::named("waiting").cpu("5").memory("1Gi")).await?;
    let message = team.wait_held(&pod).await?;
    assert!(message.contains("more than the whole limit"), "{message}");

    // Each of these changes the usage, and so makes Tollgate look at the waiting pod again.
    for count in 1..=3 {
        team.wait_released(&team.create(PodBuilder::generated("other-").cpu("1")).await?).await?;
        quota.wait_used(&[("cpu", &count.to_string())]).await?;
    }
    quota.set_hard(&[("cpu", "10"), ("memory", "512Mi")]).await?;
    team.wait_event(&pod, "limited: memory=512Mi").await?;

    let mut events = team.events(&pod).await?;
    events.retain(|event| event.reason.as_deref() == Some("QuotaExceeded"));
    assert_eq!(events.iter().map(|event| event.count.unwrap_or(1)).sum::<i32>(), 2, "{events:#?}");
    assert!(events.iter().all(|event| event.involved_object.uid == pod.metadata.uid));
    Ok(())
}
