//! Lists and watches one kind, and knows how far it has got.
//!
//! kube's watcher does not tell its resource version, which catching up needs, and decodes a list
//! page whole, so that one malformed object would hide the others.

use crate::backoff::Backoff;
use crate::client::{JSON, METADATA, METADATA_LIST, parse};
use crate::list::Versioned;
use crate::source::PAGE;
use crate::stream::Events;
use crate::{ApiError, Cluster, Source};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Request, StatusCode};
use http_body_util::BodyExt;
use serde::Deserialize;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tollgate_api::kind::Kind;
use tollgate_api::protobuf;
use tollgate_api::view::meta::Head;
use tollgate_core::error::FieldError;
use tollgate_core::ids::ObjectRef;
use tollgate_core::{Name, Uid, Version};

/// The server ends each watch after this long, which is how a silent one is told from a dead one.
const ROUND: Duration = Duration::from_secs(10);
/// After a failure, a short round proves the connection sooner.
const TRIAL_ROUND: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(3);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
const METADATA_PAGE: usize = 2000;

/// Where a watch delivers.
pub trait Feed: Send {
    /// Takes an object's JSON. An error means that not even its metadata could be read.
    fn apply(&mut self, json: &str) -> Result<ObjectRef, FieldError>;
    fn remove(&mut self, id: &ObjectRef);
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    pub synced: bool,
    pub served: bool,
    /// Every change up to this version has been delivered.
    pub cursor: Version,
    /// When the server last showed that nothing is being missed.
    pub heard: Option<Instant>,
    /// The store may have been restored, so all of the above counts for nothing until the next list.
    pub doubted: bool,
}

impl Progress {
    /// Whether the watch has shown lately that it misses nothing.
    pub fn is_current(self) -> bool {
        !self.doubted && self.heard.is_some_and(|at| at.elapsed() < 2 * ROUND)
    }
}

pub struct Watch {
    pub source: Source,
    progress: watch::Sender<Progress>,
    kick: Notify,
    relist: AtomicBool,
    abridged: AtomicBool,
}

/// The objects delivered so far, and the list in which each was last seen.
struct Known<'a> {
    feed: &'a mut dyn Feed,
    objects: HashMap<Uid, (Name, Name, u32)>,
    round: u32,
}

impl Known<'_> {
    fn apply(&mut self, kind: Kind, json: &str) -> Option<Version> {
        let skip = |why: &FieldError| tracing::warn!(kind = kind.kind, %why, "skipped an unreadable object");
        let id = self.feed.apply(json).inspect_err(skip).ok()?;
        self.objects.insert(id.uid, (id.namespace, id.name, self.round));
        Some(id.version)
    }

    /// Removes what the list that has just ended did not show.
    fn sweep(&mut self) {
        for (uid, (namespace, name, _)) in self.objects.extract_if(|_, (_, _, seen)| *seen != self.round) {
            self.feed.remove(&ObjectRef { namespace, name, uid, version: Version::default() });
        }
    }
}

impl Watch {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            progress: watch::Sender::default(),
            kick: Notify::new(),
            relist: false.into(),
            abridged: false.into(),
        }
    }

    pub fn progress(&self) -> Progress {
        *self.progress.borrow()
    }

    /// Returns once its kind is, or is not, served.
    pub async fn until_served(&self, served: bool) {
        let _ = self.progress.subscribe().wait_for(|progress| progress.served == served).await;
    }

    /// Returns at its next step forward, or back.
    pub async fn changed(&self) {
        let _ = self.progress.subscribe().changed().await;
    }

    /// Reconnects now, or looks again for a kind that was absent.
    pub fn kick(&self) {
        self.kick.notify_one();
    }

    /// Delivers every object again.
    pub fn relist(&self) {
        self.relist.store(true, Ordering::Relaxed);
        self.kick();
    }

    /// Lets it leave out what no view reads. If that is taken back, it delivers every object again, whole.
    pub fn abridge(&self, abridged: bool) {
        if self.abridged.swap(abridged, Ordering::Relaxed) && !abridged {
            self.relist();
        }
    }

    /// It is not current until a list that begins after now has been delivered.
    pub fn start_over(&self) {
        self.relist();
        self.doubt();
    }

    /// It is not current until it has listed again, which it does once the server takes a watch.
    fn doubt(&self) {
        self.progress.send_modify(|progress| progress.doubted = true);
    }

    fn advance(&self, version: Version) {
        self.progress.send_modify(|progress| {
            progress.cursor = progress.cursor.max(version);
            progress.heard = Some(Instant::now());
        });
    }

    pub async fn run(&self, cluster: &Cluster, feed: &mut dyn Feed) {
        self.run_until(cluster, feed, std::future::pending()).await;
    }

    /// Delivers until `end`, and then reports every object gone.
    pub async fn run_until(&self, cluster: &Cluster, feed: &mut dyn Feed, end: impl Future<Output = ()>) {
        let mut known = Known { feed, objects: HashMap::new(), round: 0 };
        tokio::select! {
            () = self.keep_up(cluster, &mut known) => {}
            () = end => {}
        }
        known.round += 1;
        known.sweep();
    }

    async fn keep_up(&self, cluster: &Cluster, known: &mut Known<'_>) {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        // A CRD is announced a moment before it is served, so look often at first.
        let mut absence = Backoff::up_to(ROUND);
        let (mut listed, mut round, mut was_cut_off) = (false, ROUND, false);
        loop {
            listed &= !self.relist.swap(false, Ordering::Relaxed);
            let result = if listed {
                tokio::select! {
                    // Nothing abridged may follow a wish for whole objects.
                    biased;
                    () = self.kick.notified() => continue,
                    result = self.follow(cluster, known, round) => result.inspect(|()| backoff.reset()),
                }
            } else {
                self.list(cluster, known).await
            };
            // etcd may have been restored while the server was away. It would then take our version without complaint, and
            // say nothing until it had reached that again.
            let is_cut_off = result
                .as_ref()
                .is_err_and(|error| !matches!(error, ApiError::Status { code, .. } if code.is_client_error()));
            let was_away = self.progress().heard.is_some_and(|at| at.elapsed() > ROUND + GRACE);
            if (std::mem::replace(&mut was_cut_off, is_cut_off) || was_away) && is_cut_off {
                self.doubt();
            }
            match result {
                Ok(()) => (listed, round) = (true, if listed { ROUND } else { round }),
                Err(error) if error.is(StatusCode::NOT_FOUND) && self.source.optional => {
                    known.round += 1;
                    self.end_list(known, false, Version::default());
                    listed = false;
                    if timeout(absence.pause(), self.kick.notified()).await.is_ok() {
                        absence.reset();
                    }
                }
                Err(error) => {
                    // Too old a version, or one from a store that has since been restored.
                    let expired =
                        error.is(StatusCode::GONE) || error.to_string().contains("Too large resource version");
                    if expired {
                        tracing::debug!(kind = self.source.kind.kind, %error, "listing again");
                    } else {
                        tracing::warn!(kind = self.source.kind.kind, %error, "watch failed; retrying");
                    }
                    listed &= !expired && !error.is(StatusCode::NOT_FOUND) && !matches!(error, ApiError::Garbled(_));
                    round = TRIAL_ROUND;
                    let _ = timeout(backoff.pause(), self.kick.notified()).await;
                }
            }
        }
    }

    async fn list(&self, cluster: &Cluster, known: &mut Known<'_>) -> Result<(), ApiError> {
        known.round += 1;
        let cursor = cluster.read_list(&self.source, |json| _ = known.apply(self.source.kind, json)).await?;
        self.end_list(known, true, cursor);
        Ok(())
    }

    /// A list is the truth, whatever was seen before it.
    fn end_list(&self, known: &mut Known<'_>, served: bool, cursor: Version) {
        known.sweep();
        self.progress.send_modify(|progress| {
            let doubted = progress.doubted && self.relist.load(Ordering::Relaxed);
            *progress = Progress { synced: true, served, cursor, heard: Some(Instant::now()), doubted };
        });
    }

    /// One round of watching.
    async fn follow(&self, cluster: &Cluster, known: &mut Known<'_>, round: Duration) -> Result<(), ApiError> {
        let (from, seconds, started) = (self.progress().cursor, round.as_secs(), Instant::now());
        let url = self
            .source
            .url(&format!("watch=1&allowWatchBookmarks=true&resourceVersion={from}&timeoutSeconds={seconds}"));
        let shape = protobuf::shape_of(self.source.kind).filter(|_| self.abridged.load(Ordering::Relaxed));
        let format = match shape {
            Some(_) => protobuf::MEDIA_TYPE,
            None if self.source.metadata_only => METADATA,
            None => JSON,
        };
        let request = Request::get(url).header(ACCEPT, format);
        let stalled = |_| ApiError::NoAnswer("the watch has stalled".into());
        let mut deadline = started + round + GRACE;
        let (head, mut body) =
            timeout_at(deadline, cluster.exchange(request, Vec::new())).await.map_err(stalled)??.into_parts();
        if self.progress().doubted {
            return Err(ApiError::Status {
                code: StatusCode::GONE,
                message: "the store may have been restored".into(),
            });
        }
        let is_binary =
            head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(protobuf::MEDIA_TYPE.as_bytes()));
        let mut events = Events::new(shape.filter(|_| is_binary));
        while let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(stalled)? {
            let Ok(data) = frame.map_err(ApiError::no_answer)?.into_data() else { continue };
            events.feed(&data, |change, json| self.deliver(change, json, known))?;
            // A busy server may end the round late. While it sends, it has not stalled.
            deadline = deadline.max(Instant::now() + GRACE);
        }
        if started.elapsed() < TRIAL_ROUND / 2 {
            return Err(ApiError::NoAnswer("the watch was closed at once".into()));
        }
        self.advance(from);
        Ok(())
    }

    fn deliver(&self, change: &str, json: &str, known: &mut Known<'_>) -> Result<(), ApiError> {
        let applied = match change {
            "ADDED" | "MODIFIED" => known.apply(self.source.kind, json),
            "DELETED" => {
                let id = parse::<Head>(json.as_bytes())?.metadata.id();
                known.objects.remove(&id.uid);
                known.feed.remove(&id);
                Some(id.version)
            }
            "BOOKMARK" => None,
            _ => {
                #[derive(Deserialize)]
                struct Failure {
                    code: u16,
                }
                let code = StatusCode::from_u16(parse::<Failure>(json.as_bytes())?.code).unwrap_or(StatusCode::GONE);
                return Err(ApiError::from_body(code, json.as_bytes()));
            }
        };
        match applied {
            Some(version) => self.advance(version),
            None => self.advance(Version::parse(&parse::<Versioned>(json.as_bytes())?.metadata.resource_version)),
        }
        Ok(())
    }

    /// Returns once this watch has delivered each object of `part` as it stands now, or later.
    pub async fn catch_up(&self, cluster: &Cluster, part: &Source) {
        let (mut target, mut progress) = (self.target(cluster, part).await, self.progress.subscribe());
        let mut patience = Duration::from_millis(300);
        loop {
            let is_there =
                progress.wait_for(|progress| progress.synced && !progress.doubted && progress.cursor >= target);
            if timeout(patience, is_there).await.is_ok() {
                return;
            }
            self.kick();
            if patience == ROUND {
                // A restore may have taken the store back.
                target = target.min(self.target(cluster, part).await);
            }
            patience = (patience * 2).min(ROUND);
        }
    }

    async fn target(&self, cluster: &Cluster, part: &Source) -> Version {
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        loop {
            match self.newest(cluster, part).await {
                Ok(version) => return version,
                Err(error) if error.is(StatusCode::NOT_FOUND) && part.optional => return Version::default(),
                Err(error) => tracing::warn!(kind = part.kind.kind, %error, "cannot catch up; retrying"),
            }
            backoff.wait().await;
        }
    }

    /// A version that the watch must reach. The store's own version would do, but a quiet watch
    /// never gets there, so unless it does meanwhile this takes that of the newest object.
    async fn newest(&self, cluster: &Cluster, part: &Source) -> Result<Version, ApiError> {
        let (mut newest, mut from, mut limit) = (Version::default(), String::new(), PAGE / 5);
        loop {
            let note = |json: &str| {
                let version =
                    parse(json.as_bytes()).map(|item: Versioned| Version::parse(&item.metadata.resource_version));
                newest = newest.max(version.unwrap_or_default());
            };
            let page = cluster.read_page(&part.page_url(limit, &from), METADATA_LIST, note).await?;
            let store = Version::parse(&page.resource_version);
            if page.r#continue.is_empty() || self.progress().cursor >= store {
                return Ok(newest);
            }
            (from, limit) = (page.r#continue, METADATA_PAGE);
        }
    }
}
