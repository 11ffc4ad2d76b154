//! Who holds a Lease, as a state machine. Its driver asks for the next [`Step`], carries it out, and reports the result.
//!
//! Every write is conditional on the version last seen, so it fails once the Lease has changed hands. A Lease is timed on
//! this process's own clock, since the holder's may differ.

pub mod timing;

use crate::{Time, Version};
use std::time::Duration;
use timing::{RENEW_EVERY, Timing};

/// How often a follower reads the Lease. This bounds the pause after a clean stop.
const POLL: Duration = Duration::from_millis(300);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Long enough for a slow API server, and short enough to try a lost call again.
const LONGEST_CALL: Duration = Duration::from_secs(6);
/// A leader's last try gets this long, even if it was frozen until after it should have stepped down.
const SHORTEST_CALL: Duration = Duration::from_secs(1);

/// What the process would like just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    /// To follow, or to give the Lease up if it holds it.
    Follow,
    Lead,
    /// To lead, and to write the Lease at once.
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Read,
    Take,
    Renew,
    Resign,
    /// Nothing is due for this long, unless the wish changes.
    Wait(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeldBy {
    Nobody,
    /// This process. A follower finds that if the answer to its write was lost.
    Us,
    /// Another process, which has asked for this long, if it says.
    Other(Option<Duration>),
}

/// The Lease as it was read.
#[derive(Clone, Copy, Debug)]
pub struct Observed {
    /// `None` if there is no Lease.
    pub version: Option<Version>,
    pub held_by: HeldBy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// The former holder wrote the Lease no later than this.
    Won {
        written: Time,
    },
    Renewed,
    Lost,
    Resigned,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Following,
    /// The last read showed that the Lease may be taken.
    Free,
    /// Carries when the last write that succeeded was sent, and when the next is due.
    Leading { renewed: Time, due: Time },
    /// A write has failed, and only a read can tell whether the Lease is still ours.
    Doubting { renewed: Time },
}

#[derive(Debug, Default)]
pub struct Election {
    timing: Timing,
    state: State,
    /// The Lease's version, and since when it has been seen to have it.
    seen: Option<(Option<Version>, Time)>,
    not_before: Time,
    /// The last pause after a failure, or zero after a success.
    pause: Duration,
}

impl Election {
    pub fn new(timing: Timing) -> Self {
        Self { timing, ..Self::default() }
    }

    pub fn is_leading(&self) -> bool {
        matches!(self.state, State::Leading { .. } | State::Doubting { .. })
    }

    pub fn next(&self, wish: Wish, now: Time) -> Step {
        match (self.state, wish) {
            (State::Free, Wish::Lead | Wish::Write) => Step::Take,
            (State::Doubting { .. }, _) => Step::Read,
            _ if now < self.not_before => Step::Wait(self.not_before.since(now)),
            (State::Following | State::Free, _) => Step::Read,
            (State::Leading { .. }, Wish::Follow) => Step::Resign,
            (State::Leading { due, .. }, Wish::Lead) if now < due => Step::Wait(due.since(now)),
            (State::Leading { .. }, _) => Step::Renew,
        }
    }

    /// How long to wait for the answer to a step that begins now. Giving up by then is what bounds stepping down.
    pub fn patience(&self, now: Time) -> Duration {
        match self.state {
            State::Leading { renewed, .. } | State::Doubting { renewed } => {
                (renewed + self.timing.renew_within()).since(now).clamp(SHORTEST_CALL, LONGEST_CALL)
            }
            State::Following | State::Free => LONGEST_CALL,
        }
    }

    /// Reports a [`Step::Read`], with `None` if it failed.
    pub fn read(&mut self, lease: Option<Observed>, now: Time) -> Option<Transition> {
        if let State::Doubting { renewed } = self.state {
            if lease.is_some_and(|lease| lease.held_by != HeldBy::Us) || self.is_late(renewed, now) {
                return self.become_follower(Transition::Lost);
            }
            self.state = State::Leading { renewed, due: now };
            self.back_off(now);
            self.not_before = self.not_before.min(renewed + self.timing.renew_within());
            return None;
        }
        self.state = State::Following;
        let Some(Observed { version, held_by }) = lease else { return self.back_off(now) };
        let since = self.seen.filter(|(seen, _)| *seen == version).map_or(now, |(_, since)| since);
        (self.seen, self.not_before, self.pause) = (Some((version, since)), now + POLL, Duration::ZERO);
        if !matches!(held_by, HeldBy::Other(asked) if now.since(since) < asked.unwrap_or(self.timing.lease())) {
            self.state = State::Free;
        }
        None
    }

    /// Reports one of the steps that write, and whether it is known to have landed. A follower may have begun to time the
    /// Lease as soon as the write was `sent`, so that is what a leader counts from.
    pub fn wrote(&mut self, step: Step, landed: bool, sent: Time, now: Time) -> Option<Transition> {
        match (self.state, landed) {
            (_, true) if step == Step::Resign => self.become_follower(Transition::Resigned),
            (_, true) => {
                let written = self.seen.map_or(now, |(_, since)| since);
                let won = !self.is_leading();
                // The first renewal follows at once, since it carries the new leader's own journal.
                self.state = State::Leading { renewed: sent, due: if won { now } else { sent + RENEW_EVERY } };
                (self.not_before, self.pause) = (now, Duration::ZERO);
                Some(if won { Transition::Won { written } } else { Transition::Renewed })
            }
            (State::Leading { renewed, .. }, false) if self.is_late(renewed, now) => {
                self.become_follower(Transition::Lost)
            }
            (State::Leading { renewed, .. }, false) => {
                self.state = State::Doubting { renewed };
                None
            }
            (_, false) => {
                self.state = State::Following;
                self.back_off(now)
            }
        }
    }

    /// A successor may soon be at work, and the two would undo each other's writes.
    fn is_late(&self, renewed: Time, now: Time) -> bool {
        now.since(renewed) >= self.timing.renew_within()
    }

    fn become_follower(&mut self, how: Transition) -> Option<Transition> {
        self.state = State::Following;
        Some(how)
    }

    fn back_off(&mut self, now: Time) -> Option<Transition> {
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        self.not_before = now + self.pause;
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease(version: u64, held_by: HeldBy) -> Option<Observed> {
        Some(Observed { version: Some(Version(version)), held_by })
    }

    /// It took the Lease and renewed it at time zero.
    fn leader() -> Election {
        let mut election = Election::default();
        election.read(lease(1, HeldBy::Nobody), Time(0));
        assert_eq!(election.wrote(Step::Take, true, Time(0), Time(0)), Some(Transition::Won { written: Time(0) }));
        assert_eq!(election.wrote(Step::Renew, true, Time(0), Time(0)), Some(Transition::Renewed));
        election
    }

    #[test]
    fn a_held_lease_is_taken_once_it_has_been_seen_unchanged_for_as_long_as_its_holder_asked() {
        let (mut election, held) = (Election::default(), HeldBy::Other(Some(Duration::from_secs(20))));
        for (version, now, takes) in [(1, 0, false), (2, 10_000, false), (2, 29_999, false), (2, 30_000, true)] {
            election.read(lease(version, held), Time(now));
            assert_eq!(election.next(Wish::Lead, Time(now)) == Step::Take, takes, "at {now}");
        }
        assert_eq!(election.next(Wish::Follow, Time(30_000)), Step::Wait(POLL));
        assert_eq!(
            election.wrote(Step::Take, true, Time(30_001), Time(30_001)),
            Some(Transition::Won { written: Time(10_000) })
        );
    }

    #[test]
    fn a_leader_writes_when_it_wishes_to_or_a_renewal_is_due() {
        let steps = [(Wish::Lead, 500), (Wish::Lead, 2000), (Wish::Write, 500), (Wish::Follow, 500)]
            .map(|(wish, now)| leader().next(wish, Time(now)));
        assert_eq!(steps, [Step::Wait(Duration::from_millis(1500)), Step::Renew, Step::Renew, Step::Resign]);
    }

    #[test]
    fn after_a_failed_write_a_read_tells_whether_the_lease_is_lost() {
        for (found, lost) in [(lease(2, HeldBy::Us), false), (None, false), (lease(2, HeldBy::Other(None)), true)] {
            let mut election = leader();
            assert_eq!(election.wrote(Step::Renew, false, Time(2000), Time(2000)), None);
            assert_eq!(election.next(Wish::Write, Time(2000)), Step::Read);
            assert_eq!(election.read(found, Time(2000)), lost.then_some(Transition::Lost));
            assert_eq!(election.next(Wish::Lead, Time(2100)), if lost { Step::Read } else { Step::Renew });
        }
    }

    #[test]
    fn a_leader_that_cannot_renew_steps_down_before_its_lease_can_lapse() {
        assert_eq!(leader().wrote(Step::Renew, false, Time(10_000), Time(10_000)), Some(Transition::Lost));
        let mut election = leader();
        election.wrote(Step::Renew, false, Time(9000), Time(9000));
        assert_eq!(election.read(None, Time(10_000)), Some(Transition::Lost));
    }

    #[test]
    fn a_leader_keeps_the_lease_while_each_write_takes_most_of_five_seconds() {
        let (mut election, mut now) = (leader(), Time(2000));
        for _ in 0..10 {
            let slow = Duration::from_millis(4500);
            assert_eq!(election.next(Wish::Lead, now), Step::Renew);
            assert!(election.patience(now) > slow);
            assert_eq!(election.wrote(Step::Renew, true, now, now + slow), Some(Transition::Renewed));
            now = now + slow;
        }
    }
}
