//! What befalls replicas.

use super::world::World;

impl World {
    /// Hits the leader, more often than not.
    pub fn strike(&mut self) {
        if !self.is_stormy() {
            return;
        }
        let holder = self.replicas.iter().position(|replica| Some(replica.identity) == self.cluster.lease.holder);
        let (anyone, span) = (self.rng.usize(..self.replicas.len()), self.rng.i64(0..45_000));
        let slot = holder.filter(|_| !self.one_in(4)).unwrap_or(anyone);
        let until = self.now + span;
        // A successor is most dangerous with an old view.
        if self.rng.bool() {
            let (others, now) = (self.replicas.iter_mut().enumerate().filter(|(other, _)| *other != slot), self.now);
            others.for_each(|(_, replica)| replica.stalled = now..now + 19_000);
        }
        match self.rng.u8(..6) {
            0 => self.exit(slot),
            1 => self.replicas[slot].frozen_until = until.max(self.replicas[slot].frozen_until),
            2 | 3 => self.tell(slot, 0, Self::begin_stop),
            4 => self.replicas[slot].cut_off_until = until,
            _ => self.replicas[anyone].stalled = self.now..until,
        }
    }

    /// Now and then follows a delicate moment with a fault, which chance alone would seldom do.
    pub fn tempt_fate(&mut self, one_in: u32) {
        if self.one_in(one_in) {
            let delay = self.rng.i64(0..200);
            self.after(delay, Self::strike);
        }
    }
}
