//! Which calculators there are, and whether that is all that there should be.
//!
//! A calculator takes a new socket name each time it starts, so they can only be counted.

use super::calculator::{Calculator, Condition, name_of};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tollgate_core::Name;
use tollgate_core::price::calculators::Calculators;
use tollgate_core::text::list;

/// How long a calculator that the `AAQ` does not name is still waited for once its socket has gone.
const RETIRED_AFTER: Duration = Duration::from_secs(10);

struct Socket {
    condition: Condition,
    /// It has been probed.
    checked: bool,
    /// If it is dead, a successor is expected. Only used while the `AAQ` names no calculators.
    awaited: bool,
    listed: Instant,
}

#[derive(Default)]
pub struct Roster {
    declared: Vec<Name>,
    sockets: BTreeMap<PathBuf, Socket>,
    /// Why no sockets can be found at all.
    pub trouble: Option<String>,
}

impl Socket {
    fn is_dead(&self) -> bool {
        matches!(self.condition, Condition::Dead)
    }
}

impl Roster {
    /// Takes the containers that the `AAQ` names. A change ends the wait for those that have died.
    pub fn declare(&mut self, names: &[Name]) {
        if self.declared != names {
            self.declared = names.to_vec();
            self.sockets.values_mut().for_each(|socket| socket.awaited = false);
        }
    }

    /// Takes the sockets that are in the folder now. Returns each that should be probed, with its connection.
    pub fn list(&mut self, paths: Vec<PathBuf>, now: Instant) -> Vec<(PathBuf, Option<Calculator>)> {
        for path in paths {
            let unchecked = || {
                let condition = Condition::Failing("it has not been checked yet".into());
                Socket { condition, checked: false, awaited: false, listed: now }
            };
            self.sockets.entry(path).or_insert_with(unchecked).listed = now;
        }
        let keep = |socket: &Socket| socket.awaited && now.duration_since(socket.listed) < RETIRED_AFTER;
        self.sockets.retain(|_, socket| socket.listed == now || keep(socket));
        let connection = |socket: &Socket| match &socket.condition {
            Condition::Healthy(calculator) => Some(calculator.clone()),
            _ => None,
        };
        self.sockets.iter().map(|(path, socket)| (path.clone(), connection(socket))).collect()
    }

    /// Takes the outcome of one round of probes.
    pub fn probed(&mut self, mut outcomes: Vec<(PathBuf, Condition)>) {
        let undeclared = self.declared.is_empty();
        // Deaths first, so that a successor found in the same round replaces one.
        outcomes.sort_by_key(|(_, condition)| !matches!(condition, Condition::Dead));
        for (path, condition) in outcomes {
            let Some(mut socket) = self.sockets.remove(&path) else { continue };
            socket.condition = condition;
            if socket.is_dead() {
                // At a start, a folder of stale sockets says that there was at least one calculator.
                socket.awaited |= undeclared && !socket.checked && self.sockets.values().all(|other| !other.awaited);
            } else if undeclared && !std::mem::replace(&mut socket.awaited, true) {
                let replaced = self.sockets.values_mut().find(|other| other.awaited && other.is_dead());
                replaced.into_iter().for_each(|other| other.awaited = false);
            }
            socket.checked = true;
            self.sockets.insert(path, socket);
        }
    }

    pub fn healthy(&self) -> impl Iterator<Item = (&Path, &Calculator)> {
        self.sockets.iter().filter_map(|(path, socket)| match &socket.condition {
            Condition::Healthy(calculator) => Some((path.as_path(), calculator)),
            _ => None,
        })
    }

    pub fn status(&self) -> Calculators {
        let mut faults = self.sockets.iter().filter_map(|(path, socket)| match &socket.condition {
            Condition::Failing(why) => Some(format!("sidecar calculator {}: {why}", name_of(path))),
            Condition::Dead if socket.awaited => {
                Some(format!("sidecar calculator {} has stopped, and none has taken its place", name_of(path)))
            }
            _ => None,
        });
        let (healthy, declared) = (self.healthy().count(), self.declared.len());
        if let Some(fault) = faults.next() {
            Calculators::Missing(fault)
        } else if healthy < declared {
            let names = list(&self.declared, ", ").unwrap_or_default();
            let trouble = self.trouble.as_ref().map(|why| format!("; {why}")).unwrap_or_default();
            Calculators::Missing(format!("{healthy} of {declared} sidecar calculators ({names}) answer{trouble}"))
        } else if healthy == 0 {
            Calculators::None
        } else {
            Calculators::Ready
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One round of listing and probing.
    fn round(roster: &mut Roster, now: Instant, listed: &[&str], dead: &[&str]) -> Calculators {
        let condition = |path: &Path| match path.to_str().unwrap() {
            name if dead.contains(&name) || !listed.contains(&name) => Condition::Dead,
            "sick" => Condition::Failing("it is sick".into()),
            _ => Condition::Healthy(Calculator::at(path).unwrap()),
        };
        let sockets = roster.list(listed.iter().map(PathBuf::from).collect(), now);
        roster.probed(sockets.into_iter().map(|(path, _)| (path.clone(), condition(&path))).collect());
        roster.status()
    }

    fn is_missing(status: Calculators) -> bool {
        matches!(status, Calculators::Missing(_))
    }

    #[tokio::test]
    async fn stale_sockets_at_a_start_stand_for_one_calculator() {
        let (roster, now) = (&mut Roster::default(), Instant::now());
        assert!(is_missing(round(roster, now, &["a", "b"], &["a", "b"])));
        assert_eq!(round(roster, now, &["a", "b", "c"], &["a", "b"]), Calculators::Ready);
        assert_eq!(round(&mut Roster::default(), now, &["a", "b", "c"], &["a", "c"]), Calculators::Ready);
    }

    #[tokio::test]
    async fn an_unnamed_calculator_is_awaited_until_its_socket_has_been_gone_a_while() {
        let (roster, now) = (&mut Roster::default(), Instant::now());
        assert_eq!(round(roster, now, &["a", "b"], &[]), Calculators::Ready);
        let later = now + RETIRED_AFTER * 2;
        assert!(is_missing(round(roster, later, &["a", "b"], &["b"])));
        assert!(is_missing(round(roster, later + RETIRED_AFTER / 2, &["a"], &[])));
        assert_eq!(round(roster, later + RETIRED_AFTER, &["a"], &[]), Calculators::Ready);
    }

    #[tokio::test]
    async fn one_that_listens_but_is_not_healthy_is_missed_even_if_enough_others_answer() {
        let mut roster = Roster::default();
        roster.declare(&["one".into()]);
        let status = round(&mut roster, Instant::now(), &["a", "sick"], &[]);
        assert_eq!(status, Calculators::Missing("sidecar calculator sick: it is sick".into()));
    }
}
