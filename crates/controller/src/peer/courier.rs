//! Carries a follower's questions to the leader. Those that come up while one is under way go together.

use crate::credentials::Credentials;
use anyhow::{Context, Result, anyhow, ensure};
use bytes::{Bytes, BytesMut};
use http::StatusCode;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Incoming};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;
use tollgate_api::format::peer;
use tollgate_api::webhooks::route::Route;
use tollgate_core::admission::request::{Answer, Request};
use tollgate_kube::certificate::service_name;

/// The longest that a question waits for earlier ones.
const GATHER: Duration = Duration::from_millis(2);
const MAX_BATCH: usize = 64;
const MAX_ANSWERS: usize = 1 << 20;
/// Nobody listens for longer.
const BATCH_WITHIN: Duration = Duration::from_secs(15);

type Channel = Client<HttpsConnector<HttpConnector>, Full<Bytes>>;

#[derive(Debug, thiserror::Error)]
#[error("it cannot read the request")]
pub struct NotUnderstood;

struct Question {
    leader: SocketAddr,
    json: String,
    asker: oneshot::Sender<Result<Answer>>,
}

pub struct Courier {
    credentials: &'static Credentials,
    own_namespace: &'static str,
    channel: Mutex<Option<(Arc<rustls::ClientConfig>, Channel)>>,
    waiting: Mutex<VecDeque<Question>>,
    asked: Notify,
}

impl Courier {
    pub fn new(credentials: &'static Credentials, own_namespace: &'static str) -> Self {
        Self { credentials, own_namespace, channel: Mutex::default(), waiting: Mutex::default(), asked: Notify::new() }
    }

    pub fn ask(&self, leader: SocketAddr, request: Request) -> impl Future<Output = Result<Answer>> + use<> {
        let (asker, answer) = oneshot::channel();
        self.waiting.lock().push_back(Question { leader, json: peer::encode_request(request), asker });
        self.asked.notify_one();
        async { answer.await.context("it did not answer")? }
    }

    /// It never ends.
    pub async fn run(&'static self) {
        loop {
            let batch: Vec<_> = {
                let mut waiting = self.waiting.lock();
                let count = waiting.iter().take(MAX_BATCH).take_while(|it| it.leader == waiting[0].leader).count();
                waiting.drain(..count).filter(|question| !question.asker.is_closed()).collect()
            };
            match batch.first().map(|question| question.leader) {
                Some(leader) => {
                    _ = timeout(GATHER, tokio::spawn(timeout(BATCH_WITHIN, self.carry(leader, batch)))).await
                }
                None if self.waiting.lock().is_empty() => self.asked.notified().await,
                None => {}
            }
        }
    }

    async fn carry(&self, leader: SocketAddr, batch: Vec<Question>) {
        if batch.len() > 1 {
            let lines = batch.iter().map(|question| question.json.as_str()).collect::<Vec<_>>().join("\n");
            match self.post(leader, Route::Peer, lines).await {
                Ok(response) if response.status().is_success() => {
                    hand_out(response.into_body(), batch).await;
                    return;
                }
                // It has decided none of them.
                Ok(_) => {}
                Err(error) => return batch.into_iter().for_each(|it| _ = it.asker.send(Err(anyhow!("{error:#}")))),
            }
        }
        futures::future::join_all(batch.into_iter().map(|question| self.carry_alone(question))).await;
    }

    /// Hangs up if the asker does, so that the leader takes back its room.
    async fn carry_alone(&self, Question { leader, json, mut asker }: Question) {
        let exchange = async {
            let response = self.post(leader, Route::Peer, json).await?;
            ensure!(response.status() != StatusCode::BAD_REQUEST, NotUnderstood);
            ensure!(response.status().is_success(), "it answered {}", response.status());
            let body = response.into_body().collect().await.map_err(anyhow::Error::from_boxed)?;
            Ok(peer::decode_answer(&body.to_bytes())?)
        };
        tokio::select! {
            answer = exchange => drop(asker.send(answer)),
            () = asker.closed() => {}
        }
    }

    /// The leader proves itself with the webhooks' certificate, and the follower with the signed path.
    pub async fn post(
        &self,
        leader: SocketAddr,
        route: Route,
        body: String,
    ) -> Result<http::Response<Limited<Incoming>>> {
        let request = http::Request::post(format!("https://{leader}{}", route.path(&self.credentials.keys())));
        let response = self.channel()?.request(request.body(Full::from(body))?).await?;
        Ok(response.map(|body| Limited::new(body, MAX_ANSWERS)))
    }

    fn channel(&self) -> Result<Channel> {
        let (tls, mut known) = (self.credentials.client().context("no certificates yet")?, self.channel.lock());
        if let Some((_, channel)) = known.as_ref().filter(|(built_for, _)| Arc::ptr_eq(built_for, &tls)) {
            return Ok(channel.clone());
        }
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let name = FixedServerNameResolver::new(service_name(self.own_namespace).try_into()?);
        let connector = HttpsConnectorBuilder::new().with_tls_config((*tls).clone()).https_only();
        let connector = connector.with_server_name_resolver(name).enable_http1().wrap_connector(tcp);
        let channel = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_max_idle_per_host(64)
            .build(connector);
        Ok(known.insert((tls, channel)).1.clone())
    }
}

/// Gives each answer to its asker as it arrives, so that one tenant's slow question delays no other's.
async fn hand_out(mut answers: impl Body<Data = Bytes> + Unpin, batch: Vec<Question>) -> Option<()> {
    let (mut open, mut buffer) = (BTreeMap::from_iter(batch.into_iter().enumerate()), BytesMut::new());
    loop {
        buffer.extend_from_slice(answers.frame().await?.ok()?.data_ref()?);
        while let Some(end) = buffer.iter().position(|byte| *byte == b'\n') {
            let (place, answer) = peer::decode_line(&buffer.split_to(end + 1)).ok()?;
            let _ = open.remove(&place)?.asker.send(Ok(answer));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures::{FutureExt, StreamExt, stream};
    use http_body_util::StreamBody;
    use hyper::body::Frame;

    #[test]
    fn an_answer_is_handed_out_while_earlier_ones_are_still_open() {
        let (askers, mut answers): (Vec<_>, Vec<_>) = (0..3).map(|_| oneshot::channel()).unzip();
        let question = |asker| Question { leader: ([127, 0, 0, 1], 1).into(), json: String::new(), asker };
        let lines = peer::encode_line(2, Answer::Exceeded("a\nb".into())) + &peer::encode_line(1, Answer::Gate);
        let frames = lines.as_bytes().chunks(5).map(|piece| anyhow::Ok(Frame::data(Bytes::copy_from_slice(piece))));
        let body = StreamBody::new(stream::iter(frames).chain(stream::pending()));
        assert_eq!(hand_out(body, askers.into_iter().map(question).collect()).now_or_never(), None);
        let answers = Vec::from_iter(answers.iter_mut().map(|answer| answer.try_recv().ok().map(Result::unwrap)));
        assert_eq!(answers, [None, Some(Answer::Gate), Some(Answer::Exceeded("a\nb".into()))]);
    }
}
