//! A proxy in front of the API server that misbehaves on demand.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use bytes::{Bytes, BytesMut};
use futures::stream;
use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::server::{Body, Server, json_response};
use crate::{Fault, Requests, Rule, Sandbox, Seen};

/// Ends TLS, so that it can record each request and fault it alone. Callers keep their own identity.
pub struct FaultProxy {
    server: Server,
    state: Arc<State>,
}

struct State {
    api_server: SocketAddr,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
    rules: Mutex<Vec<Rule>>,
    log: Mutex<Vec<Arc<Mutex<Seen>>>>,
    watches: Mutex<Vec<(Seen, oneshot::Sender<Ending>)>>,
}

#[derive(Clone, Copy)]
enum Ending {
    Cut,
    Expired,
}

impl FaultProxy {
    pub async fn start(sandbox: &Sandbox) -> Result<Self> {
        Self::before(sandbox, sandbox.address()).await
    }

    /// For any one of the sandbox's API servers.
    pub async fn before(sandbox: &Sandbox, api_server: SocketAddr) -> Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = HttpsConnectorBuilder::new().with_tls_config(sandbox.pki.client.clone()).https_only().enable_http1();
        let state = Arc::new(State {
            api_server,
            client: Client::builder(TokioExecutor::new()).build(tls.wrap_connector(tcp)),
            rules: Mutex::default(),
            log: Mutex::default(),
            watches: Mutex::default(),
        });
        let shared = state.clone();
        let server = Server::https(sandbox, move |request| {
            // A task of its own, so that a late request still lands after its caller has hung up.
            let exchange = tokio::spawn(shared.clone().handle(request));
            async { exchange.await? }
        })
        .await?;
        Ok(Self { server, state })
    }

    /// For [`TollgateOptions::api_server_url`](crate::TollgateOptions::api_server_url).
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Faults these requests from now on. A request meets only the oldest rule that applies to it.
    pub fn inject(&self, requests: Requests, fault: Fault) -> Rule {
        self.inject_times(requests, fault, usize::MAX)
    }

    /// Faults only the next `times` of these requests.
    pub fn inject_times(&self, requests: Requests, fault: Fault, times: usize) -> Rule {
        let rule = Rule::new(requests, fault, times);
        let mut rules = self.state.rules.lock();
        rules.retain(|rule| !rule.is_ungated());
        rules.push(rule.clone());
        rule
    }

    /// Lifts every rule.
    pub fn heal(&self) {
        self.state.rules.lock().drain(..).for_each(|rule| rule.ungate());
    }

    /// Breaks the connections of these open watches, and returns how many there were.
    pub fn cut_watches(&self, watches: Requests) -> usize {
        self.end_watches(&watches, Ending::Cut)
    }

    /// Ends these open watches with 410 Expired, which forces a relist, and returns how many there were.
    pub fn expire_watches(&self, watches: Requests) -> usize {
        self.end_watches(&watches, Ending::Expired)
    }

    /// Breaks every open connection.
    pub fn drop_connections(&self) {
        self.server.drop_connections();
    }

    /// Those of the requests since the last [`FaultProxy::clear_log`] that match, oldest first.
    pub fn seen(&self, requests: Requests) -> Vec<Seen> {
        let log = self.state.log.lock();
        log.iter().map(|entry| entry.lock().clone()).filter(|seen| requests.contains(seen)).collect()
    }

    pub fn clear_log(&self) {
        self.state.log.lock().clear();
    }

    fn end_watches(&self, watches: &Requests, ending: Ending) -> usize {
        let mut open = self.state.watches.lock();
        open.extract_if(.., |(seen, _)| watches.contains(seen)).filter_map(|(_, end)| end.send(ending).ok()).count()
    }
}

impl State {
    async fn handle(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let seen = Seen { size: body.len(), ..Seen::new(&head.method, &head.uri) };
        let format = match head.headers.get(header::ACCEPT) {
            Some(accepted) if accepted == "application/vnd.kubernetes.protobuf" => Format::Protobuf,
            _ => Format::Json,
        };
        let entry = Arc::new(Mutex::new(seen.clone()));
        self.log.lock().push(entry.clone());

        let rule = self.strike(&seen, |fault| fault != Fault::Stall);
        let fault = rule.as_ref().map(|rule| rule.fault);
        match (fault, rule) {
            (Some(Fault::Drop), _) => bail!("dropped"),
            (Some(Fault::Throttle), _) => return throttled(),
            (Some(Fault::Forbid), _) => {
                return json_response(StatusCode::FORBIDDEN, &json!({"kind": "Status", "code": 403}));
            }
            (Some(Fault::Expire), _) => return json_response(StatusCode::OK, &expired()),
            (Some(Fault::DelayRequest(delay)), _) => sleep(delay).await,
            (Some(Fault::Hold), Some(rule)) => rule.wait_ungated().await,
            _ => {}
        }

        head.uri = format!("https://{}{}", self.api_server, head.uri).parse()?;
        // Watches are split into events, which compression would hide.
        head.headers.remove(header::ACCEPT_ENCODING);
        let response = self.client.request(Request::from_parts(head, Full::new(body))).await?;
        entry.lock().status = Some(response.status().as_u16());
        match fault {
            Some(Fault::LoseReply) => bail!("reply lost"),
            Some(Fault::DelayReply(delay)) => sleep(delay).await,
            _ => {}
        }

        Ok(if seen.is_watch() && response.status().is_success() {
            response.map(|events| self.relay_watch(seen, format, events))
        } else {
            response.map(|body| body.map_err(anyhow::Error::from).boxed_unsync())
        })
    }

    fn strike(&self, seen: &Seen, wanted: impl Fn(Fault) -> bool) -> Option<Rule> {
        self.rules.lock().iter().find(|rule| wanted(rule.fault) && rule.strike(seen)).cloned()
    }

    fn relay_watch(self: Arc<Self>, seen: Seen, format: Format, events: Incoming) -> Body {
        let (end, ending) = oneshot::channel();
        {
            let mut open = self.watches.lock();
            open.retain(|(_, end)| !end.is_closed());
            open.push((seen.clone(), end));
        }
        let watch = Watch { state: self, seen, format, events, buffer: BytesMut::new() };
        let frames = stream::unfold(Some((watch, ending)), |open| async {
            let (mut watch, mut ending) = open?;
            tokio::select! {
                biased;
                ending = &mut ending => Some(match ending {
                    Ok(Ending::Expired) => (Ok(Frame::data(watch.format.expired())), None),
                    _ => (Err(anyhow!("watch cut")), None),
                }),
                events = watch.next() => Some((events.transpose()?.map(Frame::data), Some((watch, ending)))),
            }
        });
        StreamBody::new(frames).boxed_unsync()
    }
}

/// The API server's side of an open watch.
struct Watch {
    state: Arc<State>,
    seen: Seen,
    format: Format,
    events: Incoming,
    buffer: BytesMut,
}

impl Watch {
    /// The next events, or the end, once no rule stalls them.
    async fn next(&mut self) -> Result<Option<Bytes>> {
        let events = self.read_events().await;
        while let Some(rule) = self.state.strike(&self.seen, |fault| fault == Fault::Stall) {
            rule.wait_ungated().await;
        }
        events
    }

    /// Whole ones only, so that an injected event never lands inside a real one.
    async fn read_events(&mut self) -> Result<Option<Bytes>> {
        while let Some(frame) = self.events.frame().await {
            self.buffer.extend_from_slice(&frame?.into_data().unwrap_or_default());
            if let length @ 1.. = self.format.whole_events(&self.buffer) {
                return Ok(Some(self.buffer.split_to(length).freeze()));
            }
        }
        Ok(None)
    }
}

fn failure(code: u16, reason: &str, message: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure", "code": code, "reason": reason, "message": message})
}

const TOO_OLD: &str = "too old resource version";

/// The API server reports this inside a 200 response.
fn expired() -> Value {
    json!({"type": "ERROR", "object": failure(410, "Expired", TOO_OLD)})
}

#[derive(Clone, Copy)]
enum Format {
    Json,
    Protobuf,
}

impl Format {
    /// How many bytes those take.
    fn whole_events(self, bytes: &[u8]) -> usize {
        let after = |start: &usize| Some(start + 4 + u32::from_be_bytes(*bytes.get(*start..)?.first_chunk()?) as usize);
        match self {
            Self::Json => bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1),
            Self::Protobuf => {
                std::iter::successors(Some(0), after).take_while(|end| *end <= bytes.len()).last().unwrap_or(0)
            }
        }
    }

    /// [`expired`], as an event of an open watch.
    fn expired(self) -> Bytes {
        if let Self::Json = self {
            return format!("{}\n", expired()).into();
        }
        let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
        let code = vec![6 << 3, 0x9a, 0x03];
        let status = [b"k8s\0".into(), field(2, &[field(3, TOO_OLD.as_bytes()), code].concat())].concat();
        let event = [field(1, b"ERROR"), field(2, &field(1, &status))].concat();
        [(event.len() as u32).to_be_bytes().into(), event].concat().into()
    }
}

fn throttled() -> Result<Response<Body>> {
    let mut response =
        json_response(StatusCode::TOO_MANY_REQUESTS, &failure(429, "TooManyRequests", "too many requests"))?;
    response.headers_mut().insert(header::RETRY_AFTER, 1.into());
    Ok(response)
}
