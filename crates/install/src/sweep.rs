//! Writing to many objects, so that one that fails does not hold up the rest.

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use http::StatusCode;
use serde::de::DeserializeOwned;
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tollgate_api::kind::Kind;
use tollgate_api::view::meta::Meta;
use tollgate_core::text::list_up_to;
use tollgate_kube::{ApiError, Cluster};

const AT_ONCE: usize = 32;
const PAUSE: Duration = Duration::from_millis(250);
/// How long passes may go on with no write succeeding. A webhook that hangs takes 10 s to fail.
const PATIENCE: Duration = Duration::from_secs(25);

/// A kind that is not served has no objects.
pub async fn list<T: DeserializeOwned>(cluster: &Cluster, kind: Kind, namespace: &str, query: &str) -> Result<Vec<T>> {
    match cluster.list(kind, namespace, query).await {
        Err(error) if error.is(StatusCode::NOT_FOUND) => Ok(Vec::new()),
        listed => listed.with_context(|| format!("cannot list {} at {}", kind.plural, cluster.url)),
    }
}

/// As kubectl would name it.
pub fn describe(kind: Kind, meta: &Meta) -> String {
    let separator = if meta.namespace.is_empty() { "" } else { "/" };
    format!("{} {}{separator}{}", kind.kind, meta.namespace, meta.name)
}

/// What came of one round of writes.
#[derive(Default)]
pub struct Pass {
    done: usize,
    failed: Vec<(String, ApiError)>,
}

impl Pass {
    /// Each write comes with the name of its object.
    pub async fn of<F: Future<Output = Result<(), ApiError>>>(writes: Vec<(String, F)>) -> Self {
        let writes: Vec<_> = writes.into_iter().map(|(name, write)| async { (name, write.await) }).collect();
        let (mut pass, mut writes) = (Self::default(), futures::stream::iter(writes).buffer_unordered(AT_ONCE));
        while let Some((name, outcome)) = writes.next().await {
            match outcome {
                Ok(()) => pass.done += 1,
                Err(error) => pass.failed.push((name, error)),
            }
        }
        pass
    }
}

/// Makes passes until one has no failure, and returns how many writes succeeded. `doing` is a verb.
pub async fn until_done<F: Future<Output = Result<Pass>>>(doing: &str, pass: impl Fn() -> F) -> Result<usize> {
    let (mut total, mut progressed) = (0, Instant::now());
    loop {
        let Pass { done, failed } = match pass().await {
            Err(error) if error.downcast_ref().is_some_and(ApiError::is_busy) && progressed.elapsed() < PATIENCE => {
                sleep(PAUSE).await;
                continue;
            }
            pass => pass?,
        };
        total += done;
        let Some((_, error)) = failed.first() else { return Ok(total) };
        // A webhook that has only just been opened may still refuse, but RBAC will not change its mind.
        let hopeless = |error: &ApiError| error.is(StatusCode::FORBIDDEN) && error.to_string().contains(" cannot ");
        if done > 0 {
            progressed = Instant::now();
        } else if progressed.elapsed() >= PATIENCE || failed.iter().all(|(_, error)| hopeless(error)) {
            let names = list_up_to(1, failed.iter().map(|(name, _)| name), "").unwrap_or_default();
            bail!("cannot {doing} {names}: {error}");
        }
        sleep(PAUSE).await;
    }
}
