//! Waiting on conditions. A condition says "not yet" with an error, which tells what it saw.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep, timeout_at};

/// How long helpers wait for what should take a moment. Only a failing test spends it.
pub const PATIENCE: Duration = Duration::from_secs(30);

const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Polls `condition` until it succeeds, or fails with the last error that it gave.
pub async fn wait_for<T, F>(description: &str, timeout: Duration, mut condition: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let deadline = Instant::now() + timeout;
    let mut pause = Duration::from_millis(10);
    let mut last = String::from("no answer");
    while Instant::now() < deadline {
        match timeout_at(deadline, condition()).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => last = format!("{error:#}"),
            Err(_) => break,
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    bail!("waited {timeout:?} for {description}; last saw: {last}")
}

/// [`wait_for`] with the usual [`PATIENCE`].
pub async fn eventually<T, F>(description: &str, condition: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    wait_for(description, PATIENCE, condition).await
}

/// Checks `condition` again and again for `period`, to show that something does not happen.
pub async fn holds_for<F>(description: &str, period: Duration, mut condition: impl FnMut() -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    let start = Instant::now();
    loop {
        condition()
            .await
            .with_context(|| format!("after {:?} it is no longer so that {description}", start.elapsed()))?;
        if start.elapsed() >= period {
            return Ok(());
        }
        sleep(LONGEST_PAUSE / 2).await;
    }
}
