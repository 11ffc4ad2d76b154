//! The connection to one calculator.

use super::failure::Failure;
use super::wire;
use super::wire::{Answer, Health, Question};
use http::Uri;
use http::uri::PathAndQuery;
use prost::Message;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;
use tokio::net::UnixStream;
use tokio::time::{Instant, timeout_at};
use tollgate_core::Name;
use tollgate_core::object::pod::Calculation;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

const HEALTHY_WITHIN: Duration = Duration::from_secs(5);
const MAX_ANSWER: usize = 64 << 10;
/// The most of a calculator's own words that an event or a log line repeats.
const MAX_WORDS: usize = 300;

#[derive(Clone)]
pub struct Calculator {
    /// Its socket's file name.
    name: Name,
    grpc: Grpc<Channel>,
}

/// What is behind a socket.
#[derive(Clone)]
pub enum Condition {
    Healthy(Calculator),
    /// Something listens, or may, but does not say that it is healthy.
    Failing(String),
    /// Nothing listens. A calculator that is killed leaves such a socket behind.
    Dead,
}

/// Checks a socket, over the connection that it had if there is one.
pub async fn probe(path: &Path, connected: Option<Calculator>) -> Condition {
    let deadline = Instant::now() + HEALTHY_WITHIN;
    if let Some(calculator) = connected
        && calculator.check(deadline).await.is_ok()
    {
        return Condition::Healthy(calculator);
    }
    // Only the error of a plain connect tells a stale socket from a sick calculator.
    let calculator = match UnixStream::connect(path).await {
        Err(error) if matches!(error.kind(), ErrorKind::ConnectionRefused | ErrorKind::NotFound) => {
            return Condition::Dead;
        }
        Err(error) => Err(Failure::Unreachable(error.to_string())),
        Ok(_) => Calculator::at(path),
    };
    let checked = async { calculator.clone()?.check(deadline).await.and(calculator) };
    checked.await.map_or_else(|why| Condition::Failing(tidy(&why.to_string())), Condition::Healthy)
}

pub fn name_of(socket: &Path) -> Name {
    tidy(&socket.file_name().unwrap_or_default().to_string_lossy()).into()
}

fn tidy(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_WORDS).collect()
}

impl Calculator {
    /// It connects when it is first called.
    pub fn at(path: &Path) -> Result<Self, Failure> {
        let endpoint = Endpoint::from_shared(format!("unix:{}", path.display()))
            .map_err(|error| Failure::Unreachable(error.to_string()))?;
        let channel = endpoint.origin(Uri::from_static("http://localhost")).connect_lazy();
        Ok(Self { name: name_of(path), grpc: Grpc::new(channel).max_decoding_message_size(MAX_ANSWER) })
    }

    async fn check(&self, deadline: Instant) -> Result<(), Failure> {
        let Health { healthy } = self.call(wire::HEALTH, (), deadline).await?;
        if healthy { Ok(()) } else { Err(Failure::Unhealthy) }
    }

    pub async fn price(&self, question: Question, deadline: Instant) -> Calculation {
        let answer = self.call(wire::PRICE, question, deadline).await.and_then(Answer::read);
        answer.unwrap_or_else(|why| {
            Calculation::Failed(format!("sidecar calculator {}: {}", self.name, tidy(&why.to_string())))
        })
    }

    async fn call<Q, A>(&self, method: &'static str, message: Q, deadline: Instant) -> Result<A, Failure>
    where
        Q: Message + 'static,
        A: Message + Default + 'static,
    {
        let (mut grpc, mut request) = (self.grpc.clone(), tonic::Request::new(message));
        // So that the calculator can stop working on what nobody waits for.
        request.set_timeout(deadline.saturating_duration_since(Instant::now()));
        let call = async {
            grpc.ready().await.map_err(|error| tonic::Status::unavailable(error.to_string()))?;
            grpc.unary(request, PathAndQuery::from_static(method), ProstCodec::<Q, A>::default()).await
        };
        match timeout_at(deadline, call).await {
            Ok(Ok(response)) => Ok(response.into_inner()),
            Ok(Err(status)) if Instant::now() + Duration::from_millis(5) < deadline => {
                Err(Failure::Call(status.code(), status.message().into()))
            }
            _ => Err(Failure::Late),
        }
    }
}
