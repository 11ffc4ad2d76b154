//! The TLS server for the webhooks, and its limits.

use super::review::{self, Denied, Review};
use super::router::Router;
use crate::counters::Counters;
use crate::credentials::Credentials;
use crate::leader::leadership::Leadership;
use crate::metrics::scrapes::Scrapes;
use crate::peer::Peer;
use crate::stop::Stop;
use bytes::Bytes;
use futures::stream::FuturesUnordered;
use http::header::CONNECTION;
use http::{HeaderValue, Method, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::pin::Pin;
use std::time::{Duration, Instant};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot, watch};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tollgate_api::format::{FormatError, peer};
use tollgate_api::webhooks::route::Route;
use tollgate_core::admission::request::{Answer, Request};
use tollgate_kube::connections::Connection;
use tollgate_kube::server::{HttpServer, Response, respond, text};

/// An update carries two objects, and the API server takes 3 MiB for one.
const MAX_BODY: usize = 8 << 20;
/// The most bytes of requests held at once.
const MAX_HELD: usize = 32 << 20;
/// Bodies larger than an ordinary review leave part of that alone, so that a few of them cannot shut out every pod.
const ORDINARY_BODY: usize = 64 << 10;
const KEPT_FOR_ORDINARY: usize = 8 << 20;
const LIMITS: HttpServer = HttpServer::keeping(2048);
const READ_WITHIN: Duration = Duration::from_secs(5);
const DISCARD_WITHIN: Duration = Duration::from_secs(3);
const DRAIN_WITHIN: Duration = Duration::from_secs(3);

/// HTTP/1.1 cannot close an idle connection without a race: a call may be on its way, and the API server fails a write
/// whose call meets a closed connection. So each connection ends with this answer. A call that has crossed with it was
/// never read, and the API server sends it to another replica.
const FAREWELL: &[u8] =
    b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 0\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

pub struct WebhookServer {
    pub router: Router,
    pub peer: &'static Peer,
    pub credentials: &'static Credentials,
    pub counters: &'static Counters,
    pub stop: &'static Stop,
    pub leadership: &'static Leadership,
    pub scrapes: Scrapes,
    pub memory: Memory,
}

/// One permit for each byte of a request that may be held.
pub struct Memory {
    shared: Semaphore,
    /// For the API servers and the other replicas, when strangers have taken all of the rest.
    trusted: Semaphore,
}

impl Default for Memory {
    fn default() -> Self {
        Self { shared: Semaphore::new(MAX_HELD), trusted: Semaphore::new(MAX_BODY) }
    }
}

impl Memory {
    fn take(&self, bytes: usize, is_ordinary: bool, is_trusted: impl Fn() -> bool) -> Option<SemaphorePermit<'_>> {
        let shared = self.shared.try_acquire_many(bytes as u32).ok();
        let shared = shared.filter(|_| is_ordinary || self.shared.available_permits() >= KEPT_FOR_ORDINARY);
        shared.or_else(|| is_trusted().then(|| self.trusted.try_acquire_many(bytes as u32).ok())?)
    }
}

type Refusal = (StatusCode, String);
/// One answer, or those of a batch as they come.
type Answers = UnsyncBoxBody<Bytes, Infallible>;

fn whole(response: Response) -> http::Response<Answers> {
    response.map(BodyExt::boxed_unsync)
}

/// Memory is counted as it arrives, so that a caller cannot take it all by announcing large bodies.
async fn read<'a>(
    body: &mut Incoming,
    memory: &'a Memory,
    caller: &Connection,
) -> Result<(Vec<u8>, Vec<SemaphorePermit<'a>>), Refusal> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("a request may have at most {MAX_BODY} bytes"));
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > MAX_BODY {
        return Err(too_large());
    }
    let (mut bytes, mut held) = (Vec::new(), Vec::<SemaphorePermit<'_>>::new());
    while let Some(frame) = body.frame().await {
        let Ok(data) = frame.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?.into_data() else {
            continue;
        };
        if bytes.len() + data.len() > MAX_BODY {
            return Err(too_large());
        }
        let ordinary = announced.max(bytes.len() + data.len()) <= ORDINARY_BODY;
        let permit = memory
            .take(data.len(), ordinary, || caller.is_from_trusted_address())
            .ok_or_else(|| (StatusCode::TOO_MANY_REQUESTS, "too many requests are under way".into()))?;
        match held.iter_mut().find(|held| std::ptr::eq(held.semaphore(), permit.semaphore())) {
            Some(same) => same.merge(permit),
            None => held.push(permit),
        }
        bytes.extend_from_slice(&data);
    }
    Ok((bytes, held))
}

impl WebhookServer {
    /// Returns once `end` has come and the connections have been told.
    pub async fn serve(&'static self, listener: TcpListener, end: oneshot::Receiver<()>) {
        let closing = watch::Sender::new(());
        let connect = |stream, caller| {
            let (tls, mut closing) = (self.credentials.server(), closing.subscribe());
            async move {
                let stream = timeout(READ_WITHIN, TlsAcceptor::from(tls?).accept(stream)).await.ok()?.ok()?;
                self.converse(stream, &caller, &mut closing).await.ok()
            }
        };
        tokio::select! {
            _ = LIMITS.accept(listener, connect) => {}
            _ = end => {}
        }
        closing.send_replace(());
        let _ = timeout(DRAIN_WITHIN, closing.closed()).await;
    }

    async fn converse(
        &self,
        mut stream: TlsStream<TcpStream>,
        caller: &Connection,
        closing: &mut watch::Receiver<()>,
    ) -> anyhow::Result<()> {
        let service = service_fn(|request| {
            Box::pin(async {
                let mut response =
                    self.answer(request, caller).await.unwrap_or_else(|(code, why)| whole(text(code, why)));
                // A caller keeps its connection whatever the Service says, until it is told to make another.
                if self.stop.is_requested() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, Infallible>(response)
            })
        });
        let mut connection = LIMITS.protocol().serve_connection(TokioIo::new(&mut stream), service);
        tokio::select! {
            ended = &mut connection => return Ok(ended?),
            _ = closing.changed() => {}
        }
        Pin::new(&mut connection).graceful_shutdown();
        connection.without_shutdown().await?;
        stream.write_all(FAREWELL).await?;
        stream.shutdown().await?;
        // Or a call that has crossed would meet a reset, which can overtake the answer.
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await?;
        Ok(())
    }

    async fn answer(
        &self,
        request: http::Request<Incoming>,
        caller: &Connection,
    ) -> Result<http::Response<Answers>, Refusal> {
        let started = Instant::now();
        let route = Route::find(request.uri().path(), &self.credentials.keys());
        caller.note_use(route.is_some_and(Route::is_secret));
        if request.uri().path() == "/metrics" {
            return Ok(whole(self.scrapes.answer(request.headers()).await));
        }
        let route = route.ok_or((StatusCode::NOT_FOUND, "no such webhook".into()))?;
        if route == Route::Standby {
            self.leadership.hear_standby();
            return Ok(whole(respond(StatusCode::OK, "application/json", peer::encode_answer(Answer::Admit))));
        }
        if request.method() != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "POST an AdmissionReview".into()));
        }
        let slow = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body must arrive within {READ_WITHIN:?}"));
        let mut incoming = request.into_body();
        let outcome = timeout(READ_WITHIN, read(&mut incoming, &self.memory, caller)).await.map_err(slow)?;
        if outcome.is_err() {
            // A caller that is still sending would see a broken pipe in place of the refusal.
            let _ = timeout(DISCARD_WITHIN, async { while let Some(Ok(_)) = incoming.frame().await {} }).await;
        }
        let (body, _held) = outcome?;
        let unreadable = |error: serde_json::Error| {
            (StatusCode::BAD_REQUEST, format!("not a valid AdmissionReview: {:.200}", error.to_string()))
        };

        let json = if route == Route::Peer {
            let bad = |error: FormatError| (StatusCode::BAD_REQUEST, error.to_string());
            if let Some(batch) = peer::decode_batch(&body) {
                return Ok(http::Response::new(self.answer_each(batch.map_err(bad)?, started)));
            }
            let request = peer::decode_request(&body).map_err(bad)?;
            peer::encode_answer(self.peer.decide_here(&request).await)
        } else {
            let Review { request } = serde_json::from_slice(&body).map_err(unreadable)?;
            let reply = self.router.review(route, &request).await;
            match &reply {
                Ok(_) => {}
                Err(Denied::Exceeded(_)) => self.counters.admission("exceeded"),
                Err(Denied::Retry(cause)) => self.counters.retry(cause.label()),
                Err(_) => self.counters.admission("denied"),
            }
            review::encode(&request.uid, reply)
                .map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
        };
        self.counters.webhook(route.name(), started.elapsed());
        Ok(whole(respond(StatusCode::OK, "application/json", json)))
    }

    fn answer_each(&self, batch: Vec<Request>, started: Instant) -> Answers {
        let (leader, counters) = (self.peer, self.counters);
        let answer = move |(place, request)| async move {
            let answer = leader.decide_here(&request).await;
            counters.webhook(Route::Peer.name(), started.elapsed());
            Ok(Frame::data(peer::encode_line(place, answer).into()))
        };
        StreamBody::new(FuturesUnordered::from_iter(batch.into_iter().enumerate().map(answer))).boxed_unsync()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strangers_whose_bodies_stall_leave_room_for_the_api_server() {
        let memory = Memory::default();
        let stalled: Vec<_> = std::iter::from_fn(|| memory.take(ORDINARY_BODY, true, || false)).collect();
        assert_eq!(stalled.len(), MAX_HELD / ORDINARY_BODY);
        assert!(memory.take(3 << 20, false, || true).is_some());
    }
}
