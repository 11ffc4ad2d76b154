//! Pauses that grow while something keeps failing.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
}

const FIRST: Duration = Duration::from_millis(100);

impl Backoff {
    pub const fn up_to(longest: Duration) -> Self {
        Self { next: FIRST, longest }
    }

    pub fn reset(&mut self) {
        self.next = FIRST;
    }

    /// With jitter, so that replicas and watches do not come back in step.
    pub fn pause(&mut self) -> Duration {
        let pause = self.next.mul_f64(0.75 + fastrand::f64() / 2.0);
        self.next = (self.next * 2).min(self.longest);
        pause
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.pause()).await;
    }
}
