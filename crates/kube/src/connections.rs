//! A server's open connections. When there are too many, one is closed, so that a newcomer is always heard.

use parking_lot::Mutex;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use tokio::sync::oneshot;

#[derive(Default)]
pub(crate) struct Connections {
    open: Mutex<HashMap<u64, Entry>>,
    /// Counts up with each use of any connection.
    clock: AtomicU64,
}

struct Entry {
    peer: IpAddr,
    used: u64,
    trusted: bool,
    /// Dropping it closes the connection.
    _keep: oneshot::Sender<()>,
}

/// One connection, for as long as it is open.
pub struct Connection {
    all: Arc<Connections>,
    id: u64,
    is_local: bool,
}

impl Connections {
    /// The receiver ends when the connection must make room.
    pub fn add(self: &Arc<Self>, own: SocketAddr, peer: SocketAddr) -> (Connection, oneshot::Receiver<()>) {
        let (id, (keep, evicted)) = (self.clock.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        let [own, peer] = [own, peer].map(|address| address.ip().to_canonical());
        self.open.lock().insert(id, Entry { peer, used: id, trusted: false, _keep: keep });
        // A service mesh may pass other pods' calls on from loopback, but it sends them to the pod's own address.
        let is_local = peer.is_loopback() && (own == Ipv4Addr::LOCALHOST || own == Ipv6Addr::LOCALHOST);
        (Connection { all: self.clone(), id, is_local }, evicted)
    }

    pub fn len(&self) -> usize {
        self.open.lock().len()
    }

    /// Closes the longest unused connection of the address that has the most. Trusted addresses come last.
    pub fn evict_one(&self) {
        let open = &mut *self.open.lock();
        let mut peers: HashMap<IpAddr, (bool, usize)> = HashMap::new();
        for entry in open.values() {
            let (trusted, count) = peers.entry(entry.peer).or_default();
            (*trusted, *count) = (*trusted || entry.trusted, *count + 1);
        }
        let worth = |entry: &Entry| {
            let (trusted, count) = peers[&entry.peer];
            (trusted, Reverse(count), entry.trusted, entry.used)
        };
        if let Some(id) = open.iter().min_by_key(|(_, entry)| worth(entry)).map(|(id, _)| *id) {
            open.remove(&id);
        }
    }
}

impl Connection {
    /// A request has come. `trusted` says that it proved to be from a caller that must get through.
    pub fn note_use(&self, trusted: bool) {
        if let Some(entry) = self.all.open.lock().get_mut(&self.id) {
            (entry.used, entry.trusted) = (self.all.clock.fetch_add(1, Ordering::Relaxed), entry.trusted || trusted);
        }
    }

    /// Whether any connection from its address has proved to be from a caller that must get through. It visits them all.
    pub fn is_from_trusted_address(&self) -> bool {
        let open = self.all.open.lock();
        open.get(&self.id).is_some_and(|own| open.values().any(|other| other.trusted && other.peer == own.peer))
    }

    /// Whether it was made to `localhost` from inside the pod, as `kubectl port-forward` does.
    pub fn is_local(&self) -> bool {
        self.is_local
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.all.open.lock().remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_idlest_connection_of_the_busiest_stranger_goes_first() {
        let all = Arc::new(Connections::default());
        let from = |host: u8| all.add(([10, 0, 0, 1], 8443).into(), ([10, 0, 0, host], 1).into());
        let mut open = Vec::from_iter([2, 2, 2, 3, 4, 4].map(from).into_iter().enumerate());
        open[0].1.0.note_use(true);
        open[4].1.0.note_use(false);
        let mut order = Vec::new();
        while !open.is_empty() {
            all.evict_one();
            let is_closed =
                |evicted: &mut oneshot::Receiver<()>| evicted.try_recv() == Err(oneshot::error::TryRecvError::Closed);
            order.extend(open.extract_if(.., |(_, (_, evicted))| is_closed(evicted)).map(|(index, _)| index));
        }
        assert_eq!(order, [5, 3, 4, 1, 2, 0]);
    }
}
