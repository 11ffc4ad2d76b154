//! Asks the leader for the room that a write needs.

use super::review::{Denied, Request};
use crate::peer::Peer;
use tollgate_api::format::ticket::{Detail, Write};
use tollgate_api::view::meta::Meta;
use tollgate_core::admission::request::{self, Answer, Call, Object, RetryCause};

/// One write, as both of its webhook calls see it.
#[derive(Clone, Copy)]
pub struct Applicant<'a> {
    pub request: &'a Request<'a>,
    pub meta: &'a Meta,
    pub detail: Detail<'a>,
}

impl Applicant<'_> {
    pub async fn ask(self, peer: &Peer, call: Call, object: Object) -> Answer {
        let Self { request, meta, detail } = self;
        let (resource, namespace, user) = (&request.resource.resource, &request.namespace, &request.user_info.username);
        let ticket = Write { resource, namespace, user, meta, dry_run: request.dry_run, detail }.key();
        peer.decide(request::Request { ticket, call, dry_run: request.dry_run, object }).await
    }

    /// For a write that cannot wait at the gate.
    pub async fn require(self, peer: &Peer, call: Call, object: Object) -> Result<(), Denied> {
        match self.ask(peer, call, object).await {
            Answer::Admit => Ok(()),
            Answer::Exceeded(why) => Err(Denied::Exceeded(format!(
                "{} {:?} is forbidden: {why}",
                self.request.resource.resource, self.meta.name
            ))),
            Answer::Forbidden(why) => Err(Denied::Forbidden(why)),
            Answer::Retry(cause) => Err(Denied::Retry(cause)),
            Answer::Gate => Err(Denied::Retry(RetryCause::NoLeader)),
        }
    }
}
