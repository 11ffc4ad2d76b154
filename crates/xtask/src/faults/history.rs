//! Every write to the cluster, in order, read from etcd itself.
//!
//! A watch on the API server would break whenever that is restarted. etcd stays up until it is restored, and its revisions are the
//! resource versions of all kinds. They must follow each other with no gap, which shows that nothing was missed.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::BodyExt;
use hyper::body::Incoming;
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
const ENDED: &str = "etcd ended the watch";

pub struct History {
    started: Instant,
    record: Arc<Mutex<Record>>,
    following: Mutex<Option<Background>>,
}

struct Record {
    revision: u64,
    events: Vec<Event>,
    broken: Option<String>,
}

impl History {
    /// Call it within the sandbox's first five minutes, before etcd is compacted.
    pub async fn record(sandbox: &Sandbox) -> Result<Self> {
        // An empty etcd is at revision 1.
        let record = Arc::new(Mutex::new(Record { revision: 1, events: Vec::new(), broken: None }));
        let history = Self { started: Instant::now(), record, following: Mutex::default() };
        history.follow(sandbox).await.map(|()| history)
    }

    async fn follow(&self, sandbox: &Sandbox) -> Result<()> {
        let watch = json!({"key": EVERY_KEY, "range_end": EVERY_KEY, "start_revision": self.revision() + 1});
        let (stream, record) =
            (sandbox.call_etcd("watch", json!({"create_request": watch})).await?, self.record.clone());
        *self.following.lock() = Some(Background::spawn(async move {
            if let Err(error) = read(stream, &record).await {
                record.lock().broken = Some(format!("{error:#}"));
            }
        }));
        Ok(())
    }

    /// Goes on from what a restore has left in etcd. Call it before the API servers are back.
    pub async fn resume(&self, sandbox: &Sandbox) -> Result<()> {
        let (revision, at) = (sandbox.etcd_revision().await?, Instant::now());
        let (mut held, mut from) = (Vec::new(), EVERY_KEY.to_owned());
        loop {
            // One answer may have 4 MiB.
            let range = json!({"key": from, "range_end": EVERY_KEY, "limit": 50, "revision": revision});
            let page = sandbox.ask_etcd("kv/range", range).await?;
            let Some(last) = items(&page["kvs"]).last() else { break };
            from = BASE64_STANDARD.encode([BASE64_STANDARD.decode(text(&last["key"]))?, vec![0]].concat());
            for entry in items(&page["kvs"]) {
                held.extend(event(entry, false, at)?);
            }
        }
        {
            let record = &mut *self.record.lock();
            record.events.push(Event { revision, at, key: String::new(), change: Change::Restored(held) });
            record.revision = revision;
            // Only the restore itself may have broken it.
            record.broken.take_if(|why| why.starts_with(ENDED));
        }
        self.follow(sandbox).await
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
    pub async fn catch_up(&self, sandbox: &Sandbox) -> Result<()> {
        self.wait_for_revision(sandbox.etcd_revision().await?).await
    }

    async fn wait_for_revision(&self, revision: u64) -> Result<()> {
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

async fn read(mut stream: Incoming, record: &Mutex<Record>) -> Result<()> {
    let mut line = Vec::new();
    while let Some(frame) = stream.frame().await {
        let at = Instant::now();
        for piece in frame.context(ENDED)?.into_data().unwrap_or_default().split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") {
                let message: Value = serde_json::from_slice(&std::mem::take(&mut line))?;
                let result = &message["result"];
                ensure!(result.is_object() && result["canceled"] != true, "etcd said {message}");
                items(&result["events"]).iter().try_for_each(|write| record.lock().add(write, at))?;
            }
        }
    }
    bail!(ENDED)
}

impl Record {
    fn add(&mut self, write: &Value, at: Instant) -> Result<()> {
        let revision: u64 = text(&write["kv"]["mod_revision"]).parse()?;
        // The writes of one transaction share a revision.
        ensure!((self.revision..=self.revision + 1).contains(&revision), "the next revision is {revision}");
        self.events.extend(event(&write["kv"], write["type"] == "DELETE", at)?);
        self.revision = revision;
        Ok(())
    }
}

/// From one of etcd's keys with its value, if that concerns the checker.
fn event(entry: &Value, is_deleted: bool, at: Instant) -> Result<Option<Event>> {
    let key = String::from_utf8(BASE64_STANDARD.decode(text(&entry["key"]))?)?;
    let key = key.trim_start_matches("/registry/");
    let Some(read) = Change::reader(key) else { return Ok(None) };
    let change = if is_deleted {
        Change::Deleted
    } else {
        let object = serde_json::from_slice(&BASE64_STANDARD.decode(text(&entry["value"]))?)?;
        read(&object).with_context(|| format!("cannot read {key}"))?
    };
    Ok(Some(Event { revision: text(&entry["mod_revision"]).parse()?, at, key: key.into(), change }))
}
