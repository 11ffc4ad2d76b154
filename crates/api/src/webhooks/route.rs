//! The webhooks' paths, and which of them only the API server can know.

use crate::proof::Keyring;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// It only carries the selector of gated namespaces, and allows whatever it is asked.
    Gate,
    Admit,
    Announce,
    Reserve,
    Guard,
    Quotas,
    Ancestry,
    Sharing,
    Settings,
    ClaimAnnounce,
    ClaimReserve,
    ClaimDelete,
    Render,
    Job,
    VmiAnnounce,
    VmiGuard,
    ObjectAnnounce,
    ObjectReserve,
    Quantities,
    /// A follower asks the leader.
    Peer,
    /// A follower tells the leader that its sidecar calculators answer.
    Standby,
}

impl Route {
    const ALL: [Self; 21] = [
        Self::Gate,
        Self::Admit,
        Self::Announce,
        Self::Reserve,
        Self::Guard,
        Self::Quotas,
        Self::Ancestry,
        Self::Sharing,
        Self::Settings,
        Self::ClaimAnnounce,
        Self::ClaimReserve,
        Self::ClaimDelete,
        Self::Render,
        Self::Job,
        Self::VmiAnnounce,
        Self::VmiGuard,
        Self::ObjectAnnounce,
        Self::ObjectReserve,
        Self::Quantities,
        Self::Peer,
        Self::Standby,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gate => "gate",
            Self::Admit => "admit",
            Self::Announce => "announce",
            Self::Reserve => "reserve",
            Self::Guard => "guard",
            Self::Quotas => "quotas",
            Self::Ancestry => "ancestry",
            Self::Sharing => "sharing",
            Self::Settings => "settings",
            Self::ClaimAnnounce => "claim-announce",
            Self::ClaimReserve => "claim-reserve",
            Self::ClaimDelete => "claim-delete",
            Self::Render => "render",
            Self::Job => "job",
            Self::VmiAnnounce => "vmi-announce",
            Self::VmiGuard => "vmi-guard",
            Self::ObjectAnnounce => "object-announce",
            Self::ObjectReserve => "object-reserve",
            Self::Quantities => "quantities",
            Self::Peer => "peer",
            Self::Standby => "standby",
        }
    }

    /// It hands out room or proofs, or believes who the request says it is from. So its path ends in a signature.
    pub fn is_secret(self) -> bool {
        self.fails_open() || matches!(self, Self::Peer | Self::Standby)
    }

    /// When a webhook that fails closed cannot be reached, the API server shows its URL to the tenant.
    /// So those that hand anything out fail open, and a public one that fails closed refuses what they missed.
    pub fn fails_open(self) -> bool {
        matches!(
            self,
            Self::Admit
                | Self::Announce
                | Self::ClaimAnnounce
                | Self::ClaimDelete
                | Self::Render
                | Self::Job
                | Self::VmiAnnounce
                | Self::ObjectAnnounce
                | Self::Quantities
        )
    }

    pub fn path(self, keys: &Keyring) -> String {
        let name = self.name();
        if self.is_secret() { format!("/{name}/{}", hex(&keys.sign(["route", name]))) } else { format!("/{name}") }
    }

    /// Any leading segments are a proxy's, from `--webhook-url`.
    pub fn find(path: &str, keys: &Keyring) -> Option<Self> {
        let mut segments = path.rsplit('/');
        let (last, before) = (segments.next()?, segments.next()?);
        Self::ALL.into_iter().find(|route| match route.is_secret() {
            true => {
                before == route.name()
                    && unhex(last).is_some_and(|signature| keys.accepts(["route", before], &signature))
            }
            false => last == route.name(),
        })
    }
}

/// The API server allows no capital or underscore in the path of a Service's webhook.
fn hex(text: &str) -> String {
    text.bytes().map(|byte| format!("{byte:02x}")).collect()
}

fn unhex(digits: &str) -> Option<String> {
    let byte = |at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok().map(char::from);
    (0..digits.len()).step_by(2).map(byte).collect()
}
