//! Honours `Retry-After`: a path that was answered with 429 gets no request until the time that the server named.

use http::HeaderMap;
use http::header::RETRY_AFTER;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// A proxy may ask for any time at all.
const LONGEST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Throttle(Mutex<HashMap<String, Instant>>);

impl Throttle {
    pub fn note(&self, path: &str, answer: &HeaderMap) {
        let Some(seconds) = answer.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok()) else { return };
        let (mut closed, now) = (self.0.lock(), Instant::now());
        closed.retain(|_, until| *until > now);
        closed.insert(path.into(), now + Duration::from_secs(seconds).min(LONGEST));
    }

    pub async fn wait(&self, path: &str) {
        let until = self.0.lock().get(path).copied();
        if let Some(until) = until {
            sleep_until(until).await;
        }
    }
}
