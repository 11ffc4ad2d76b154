//! Every write to the cluster, in order, read from etcd itself.
//!
//! A watch on the API server would break whenever that is restarted. etcd stays up, and its revisions are the
//! resource versions of all kinds. They must follow each other with no gap, which shows that nothing was missed.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::checker::{Change, Event};
use tollgate_testkit::{Background, Sandbox, eventually};
use tollgate_testkit::{items, text};

/// Without it the API server stores built-in kinds as protobuf.
pub const STORE_AS_JSON: &str = "--storage-media-type=application/json";

/// A zero byte in base64. As both ends of a range it means every key.
const EVERY_KEY: &str = "AA==";

pub struct History {
    etcd: SocketAddr,
    started: Instant,
    record: Arc<Mutex<Record>>,
    _following: Background,
}

struct Record {
    revision: u64,
    events: Vec<Event>,
    broken: Option<String>,
}

impl History {
    /// Call it within the sandbox's first five minutes, before etcd is compacted.
    pub fn record(sandbox: &Sandbox) -> Result<Self> {
        let etcd = sandbox.etcd_address()?;
        // An empty etcd is at revision 1.
        let record = Arc::new(Mutex::new(Record { revision: 1, events: Vec::new(), broken: None }));
        let shared = record.clone();
        let following = Background::spawn(async move {
            if let Err(error) = follow(etcd, &shared).await {
                shared.lock().broken = Some(format!("{error:#}"));
            }
        });
        Ok(Self { etcd, started: Instant::now(), record, _following: following })
    }

    /// The writes that concern the checker.
    pub fn events(&self) -> Result<Vec<Event>> {
        let record = self.record.lock();
        match &record.broken {
            Some(why) => bail!("the history ends at revision {}: {why}", record.revision),
            None => Ok(record.events.clone()),
        }
    }

    pub fn revision(&self) -> u64 {
        self.record.lock().revision
    }

    /// The time since the recording began.
    pub fn offset(&self, at: Instant) -> Duration {
        at - self.started
    }

    /// Waits until it holds all that etcd holds now.
    pub async fn catch_up(&self) -> Result<()> {
        let answer = post(self.etcd, "kv/range", json!({"key": EVERY_KEY})).await?.collect().await?.to_bytes();
        self.wait_for_revision(text(&serde_json::from_slice::<Value>(&answer)?["header"]["revision"]).parse()?).await
    }

    pub async fn wait_for_revision(&self, revision: u64) -> Result<()> {
        eventually(&format!("the history to reach revision {revision}"), || async {
            let record = self.record.lock();
            ensure!(record.revision >= revision, "revision {}, error {:?}", record.revision, record.broken);
            Ok(())
        })
        .await
    }

    /// One line for each event.
    pub fn dump(&self) -> String {
        let line = |event: &Event| {
            format!("{} {:.2?} {} {:?}\n", event.revision, self.offset(event.at), event.key, event.change)
        };
        self.record.lock().events.iter().map(line).collect()
    }
}

async fn post(etcd: SocketAddr, method: &str, request: Value) -> Result<Incoming> {
    let request = http::Request::post(format!("http://{etcd}/v3/{method}")).body(request.to_string().into())?;
    let response = Client::builder(TokioExecutor::new()).build_http::<Full<Bytes>>().request(request).await?;
    ensure!(response.status().is_success(), "etcd answered {}", response.status());
    Ok(response.into_body())
}

async fn follow(etcd: SocketAddr, record: &Mutex<Record>) -> Result<()> {
    let watch = json!({"create_request": {"key": EVERY_KEY, "range_end": EVERY_KEY, "start_revision": 1}});
    let mut stream = post(etcd, "watch", watch).await?;
    let mut line = Vec::new();
    while let Some(frame) = stream.frame().await {
        let at = Instant::now();
        for piece in frame?.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") {
                let message: Value = serde_json::from_slice(&std::mem::take(&mut line))?;
                let result = &message["result"];
                ensure!(result.is_object() && result["canceled"] != true, "etcd said {message}");
                items(&result["events"]).iter().try_for_each(|write| record.lock().add(write, at))?;
            }
        }
    }
    bail!("etcd ended the watch")
}

impl Record {
    fn add(&mut self, write: &Value, at: Instant) -> Result<()> {
        let revision: u64 = text(&write["kv"]["mod_revision"]).parse()?;
        // The writes of one transaction share a revision.
        ensure!((self.revision..=self.revision + 1).contains(&revision), "the next revision is {revision}");
        let key = String::from_utf8(BASE64_STANDARD.decode(text(&write["kv"]["key"]))?)?;
        let key = key.trim_start_matches("/registry/");
        if let Some(read) = Change::reader(key) {
            let change = if write["type"] == "DELETE" {
                Change::Deleted
            } else {
                let object = serde_json::from_slice(&BASE64_STANDARD.decode(text(&write["kv"]["value"]))?)?;
                read(&object).with_context(|| format!("cannot read {key}"))?
            };
            self.events.push(Event { revision, at, key: key.into(), change });
        }
        self.revision = revision;
        Ok(())
    }
}
