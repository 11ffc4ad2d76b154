//! What the fault proxy can do, and to which requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use http::Method;
use tokio::sync::watch;

use crate::eventually;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Forwards the request late, even if the caller has given up by then.
    DelayRequest(Duration),
    DelayReply(Duration),
    /// Closes the connection without forwarding the request.
    Drop,
    /// Forwards the request, then closes the connection in place of the reply.
    LoseReply,
    /// Forwards the request when the rule is lifted, even if the caller has given up by then.
    Hold,
    /// Answers 429 with `Retry-After: 1`.
    Throttle,
    /// Answers 403.
    Forbid,
    /// Answers a new watch with the event that says its resource version is too old.
    Expire,
    /// Keeps back the events of watches, open ones too, until the rule is lifted.
    Stall,
}

/// A request that reached the proxy.
#[derive(Clone, Debug)]
pub struct Seen {
    pub method: Method,
    pub path: String,
    pub query: String,
    /// As RBAC names it: `pods`, `pods/status`. Empty for discovery and the like.
    pub resource: String,
    /// The bytes of its body.
    pub size: usize,
    /// The API server's answer, once it has given one.
    pub status: Option<u16>,
}

impl Seen {
    pub(super) fn new(method: &Method, uri: &http::Uri) -> Self {
        let segments: Vec<_> = uri.path().split('/').skip(1).collect();
        let rest = match &segments[..] {
            ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
            _ => &[],
        };
        let rest = match rest {
            ["namespaces", _, "status" | "finalize"] => rest,
            ["namespaces", _, inner @ ..] if !inner.is_empty() => inner,
            _ => rest,
        };
        let resource = match rest {
            [] => String::new(),
            [resource, _, subresource, ..] => format!("{resource}/{subresource}"),
            [resource, ..] => (*resource).into(),
        };
        let query = uri.query().unwrap_or_default().into();
        Self { method: method.clone(), path: uri.path().into(), query, resource, size: 0, status: None }
    }

    pub fn is_write(&self) -> bool {
        !self.method.is_safe() && !self.query.contains("dryRun=")
    }

    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }
}

/// A choice of requests.
#[derive(Clone)]
#[must_use]
pub struct Requests(Arc<dyn Fn(&Seen) -> bool + Send + Sync>);

impl Requests {
    pub fn matching(test: impl Fn(&Seen) -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(test))
    }

    pub fn all() -> Self {
        Self::matching(|_| true)
    }

    pub fn writes() -> Self {
        Self::matching(Seen::is_write)
    }

    pub fn watches() -> Self {
        Self::matching(Seen::is_watch)
    }

    /// Gets and lists.
    pub fn reads() -> Self {
        Self::matching(|seen| !seen.is_write() && !seen.is_watch())
    }

    /// Only those for this resource.
    pub fn of(self, resource: &str) -> Self {
        let resource = resource.to_owned();
        Self::matching(move |seen| self.contains(seen) && seen.resource == resource)
    }

    /// All but those for this resource.
    pub fn except(self, resource: &str) -> Self {
        let resource = resource.to_owned();
        Self::matching(move |seen| self.contains(seen) && seen.resource != resource)
    }

    pub fn contains(&self, seen: &Seen) -> bool {
        (self.0)(seen)
    }
}

/// A fault in force. It stays until lifted, whether or not this handle is kept.
#[derive(Clone)]
pub struct Rule {
    pub(super) fault: Fault,
    requests: Requests,
    limit: usize,
    hits: Arc<AtomicUsize>,
    ungated: watch::Sender<bool>,
}

impl Rule {
    pub(super) fn new(requests: Requests, fault: Fault, limit: usize) -> Self {
        Self { fault, requests, limit, hits: Arc::default(), ungated: watch::Sender::new(false) }
    }

    /// How many requests, or stalled watches, it has affected.
    pub fn hits(&self) -> usize {
        self.hits.load(Ordering::SeqCst)
    }

    pub async fn wait_hit(&self) -> Result<()> {
        eventually(&format!("a request to meet the fault {:?}", self.fault), || async {
            ensure!(self.hits() > 0, "none has");
            Ok(())
        })
        .await
    }

    /// Ends the fault, and lets through what it held.
    pub fn ungate(&self) {
        self.ungated.send_replace(true);
    }

    pub(super) fn is_ungated(&self) -> bool {
        *self.ungated.borrow()
    }

    pub(super) async fn wait_ungated(&self) {
        let _ = self.ungated.subscribe().wait_for(|ungated| *ungated).await;
    }

    /// Whether the rule applies to this request, counting a hit if so.
    pub(super) fn strike(&self, seen: &Seen) -> bool {
        let count = |hits| (hits < self.limit).then_some(hits + 1);
        !self.is_ungated()
            && (seen.is_watch() || !matches!(self.fault, Fault::Expire | Fault::Stall))
            && self.requests.contains(seen)
            && self.hits.fetch_update(Ordering::SeqCst, Ordering::SeqCst, count).is_ok()
    }
}
