//! Follows and leads in turn.

use super::leadership::Leadership;
use super::term::Term;
use crate::engine::SharedEngine;
use crate::events::EventQueue;
use crate::options::Options;
use crate::peer::Peer;
use crate::quotas::store::Quotas;
use crate::settings::LiveSettings;
use crate::stop::Stop;
use std::net::SocketAddr;
use std::time::Duration;
use tollgate_api::names::{LEASE, annotation};
use tollgate_core::Time;
use tollgate_core::election::{HeldBy, Step, Transition, Wish};
use tollgate_core::engine::Engine;
use tollgate_kube::access::Site;
use tollgate_kube::election::Contender;
use tollgate_kube::watches::Watches;

/// How often a replica that is starting or stopping reads the Lease. It soon may lead, or must find its successor.
const WHILE_UNABLE: Duration = Duration::from_millis(50);

pub struct Candidacy {
    pub options: &'static Options,
    pub site: &'static Site,
    pub engine: &'static SharedEngine,
    pub watches: &'static Watches,
    pub settings: &'static LiveSettings,
    pub quotas: &'static Quotas,
    pub events: &'static EventQueue,
    pub peer: &'static Peer,
    pub stop: &'static Stop,
    pub leadership: &'static Leadership,
    pub term: Term,
}

impl Candidacy {
    /// Returns once the process has been asked to stop and has handed over. It first follows while it drains, so that it
    /// can pass on the requests that still come.
    pub async fn run(&self) {
        let mut contender = Contender::new(self.site, LEASE, self.options.timing);
        while !self.stop.is_requested() {
            tokio::select! {
                written = self.follow(&mut contender) => self.term.serve(&mut contender, written).await,
                () = self.stop.requested() => {}
            }
        }
        if !self.options.drain.is_zero() {
            let _ = tokio::time::timeout(self.options.drain, self.follow(&mut contender)).await;
        }
    }

    /// Returns once this replica holds the Lease, with the latest time at which the former holder can have written it.
    async fn follow(&self, contender: &mut Contender) -> Time {
        let Options { advertise, listen, .. } = self.options;
        let address = SocketAddr::new(advertise.unwrap_or(listen.ip()), listen.port());
        loop {
            // Timers still run, and what only a leader would write is dropped.
            self.engine.change(Engine::step);
            self.quotas.jobs.clear();
            self.events.clear();
            let is_able = self.watches.unsynced().is_none()
                && self.settings.installation().is_some()
                && !self.stop.is_requested()
                && !self.leadership.abstains();
            let step = match contender.next(if is_able { Wish::Lead } else { Wish::Follow }) {
                Step::Wait(pause) if !is_able => {
                    tokio::time::sleep(pause.min(WHILE_UNABLE)).await;
                    Step::Read
                }
                step => step,
            };

            // Taking the Lease leaves its journal as it is, so that it is not lost if this replica dies next.
            let (before, terms) = (contender.observed().version, contender.terms());
            let transition = contender.carry_out(step, Some((annotation::ADDRESS, address.to_string()))).await;
            if contender.take_went_back() {
                self.watches.start_over();
            }
            self.term.metering.hear(contender.annotation(annotation::METERED));
            if let Some(Transition::Won { written }) = transition {
                self.peer.set_leader(None, false);
                return written;
            }
            let lease = contender.observed();
            let is_held = matches!(lease.held_by, HeldBy::Other(_));
            let leader =
                contender.annotation(annotation::ADDRESS).filter(|_| is_held).and_then(|text| text.parse().ok());
            let was_written = is_held && before.is_some() && before != lease.version;
            self.peer.set_leader(leader, was_written);
            self.leadership.note_step(was_written && terms == contender.terms(), contender.failure());
        }
    }
}
