//! What this replica knows of how the replicas are being led: whether anyone leads, and whether another should.

use parking_lot::Mutex;
use std::time::Duration;
use tokio::time::Instant;
use tollgate_kube::ApiError;

/// Longer than it takes to replace a leader that was killed.
const VACANT_AFTER: Duration = Duration::from_secs(25);
/// How often a follower whose calculators answer tells the leader so.
pub const STANDBY_EVERY: Duration = Duration::from_secs(2);
/// A sidecar that has crashed once is back within this time.
const IMPAIRED_AFTER: Duration = Duration::from_secs(5);
/// How long a leader that has made way leaves the Lease to the others.
const ABSTAIN_FOR: Duration = Duration::from_secs(3);

pub struct Leadership(Mutex<Known>);

struct Known {
    /// When any replica was last seen to renew the Lease, or else when this one started.
    renewed: Instant,
    /// Why this replica's last write of it failed, since then.
    failure: Option<ApiError>,
    standby_heard: Option<Instant>,
    impaired_since: Option<Instant>,
    made_way: Option<Instant>,
}

impl Default for Leadership {
    fn default() -> Self {
        let renewed = Instant::now();
        Self(Mutex::new(Known { renewed, failure: None, standby_heard: None, impaired_since: None, made_way: None }))
    }
}

impl Leadership {
    /// Follows each step of the election. Taking the Lease is no renewal, since a term opens only with its first.
    pub fn note_step(&self, renewed: bool, failure: Option<&ApiError>) {
        let known = &mut *self.0.lock();
        if renewed {
            (known.renewed, known.failure) = (Instant::now(), None);
        } else if failure.is_some() {
            known.failure = failure.cloned();
        }
    }

    /// Why nobody leads, if that has lasted longer than a failover does.
    pub fn vacancy(&self) -> Option<String> {
        let known = self.0.lock();
        let cause = || match &known.failure {
            Some(error) => format!(
                "writing it fails ({error}); each write must take under 5 s, so look for a slow webhook that selects leases"
            ),
            None => "read the replicas' logs".into(),
        };
        (known.renewed.elapsed() > VACANT_AFTER)
            .then(|| format!("no replica renews the Lease, so no pod is released: {}", cause()))
    }

    pub fn hear_standby(&self) {
        self.0.lock().standby_heard = Some(Instant::now());
    }

    /// For the leader, with whether a calculator of its own is missing. A change of leader helps only if another has them all.
    pub fn should_make_way(&self, impaired: bool) -> bool {
        let known = &mut *self.0.lock();
        known.impaired_since = impaired.then(|| known.impaired_since.unwrap_or_else(Instant::now));
        known.impaired_since.is_some_and(|since| since.elapsed() >= IMPAIRED_AFTER)
            && known.standby_heard.is_some_and(|at| at.elapsed() < STANDBY_EVERY * 3 / 2)
    }

    pub fn end_term(&self, made_way: bool) {
        let known = &mut *self.0.lock();
        (known.made_way, known.impaired_since) = (made_way.then(Instant::now), None);
    }

    pub fn abstains(&self) -> bool {
        self.0.lock().made_way.is_some_and(|at| at.elapsed() < ABSTAIN_FOR)
    }
}
