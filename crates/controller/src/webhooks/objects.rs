//! The webhooks for an object that a quota counts across namespaces, and for a ResourceClaim that is getting its devices.
//! Neither can wait, so room is reserved or refused at once.

use super::review::{Allowed, Denied, Operation, Reply, Request};
use super::room::Applicant;
use crate::peer::Peer;
use crate::policy::Policy;
use tollgate_api::format::ticket::Detail;
use tollgate_api::view::meta::{Head, Meta};
use tollgate_api::view::{counted, decode, devices};
use tollgate_core::admission::request::{Call, Object};
use tollgate_core::limits::followed::Followed;
use tollgate_core::object::counted::Counted;
use tollgate_core::{Name, Usage};
use tollgate_kube::watches::Watches;

pub struct ObjectWebhooks {
    pub watches: &'static Watches,
    pub peer: &'static Peer,
    pub policy: &'static Policy,
}

struct Write {
    /// For an update, as it was before: the write lands only on the version that it was made from.
    meta: Meta,
    object: Object,
    /// What both calls agree on. The API server fills in a Service's ports between them.
    least: Usage,
    grows: bool,
}

impl ObjectWebhooks {
    /// `None` where no quota has a say, so that the leader is not needed.
    fn read(&self, request: &Request<'_>) -> Result<Option<Write>, Denied> {
        let counted = Followed::counted(&request.resource.resource, &request.resource.group);
        let kind = if request.sub_resource.is_empty() { counted } else { Followed::DeviceClaims };
        if !self.policy.counting(|counting| counting.reviews(&request.namespace, &kind)) && self.watches.are_current() {
            return Ok(None);
        }
        let before = (request.operation == Operation::Update).then(|| request.old_object());
        let mut meta = decode::<Head>(before.unwrap_or(request.object()))?.metadata;
        meta.namespace.clone_from(&request.namespace);
        if before.is_none() {
            meta.resource_version = Name::default();
        }
        Ok(Some(if let Followed::Counted(kind) = kind {
            let (usage, least) = (counted::usage(&kind, request.object())?, counted::least(&kind));
            let grows = !usage.within(&before.map(|json| counted::usage(&kind, json)).transpose()?.unwrap_or_default());
            Write { object: Object::Counted(Box::new(Counted::new(meta.id(), kind, usage))), meta, least, grows }
        } else {
            let claim = devices::claim(&meta, request.object())?;
            Write {
                least: claim.price.clone(),
                grows: claim.allocated,
                object: Object::Allocation(Box::new(claim)),
                meta,
            }
        }))
    }

    async fn find_room(&self, request: &Request<'_>, write: Write, call: Call) -> Reply {
        let Write { meta, object, least, grows } = write;
        let applicant = Applicant { request, meta: &meta, detail: Detail::Claim(meta.version(), &least) };
        applicant.require(self.peer, call, object).await.or_else(|denied| if grows { Err(denied) } else { Ok(()) })?;
        Ok(Allowed::default())
    }

    /// A write that does not grow yet gets a ticket too, since it may by the second call.
    pub async fn announce(&self, request: &Request<'_>) -> Reply {
        let Some(write) = self.read(request)? else { return Ok(Allowed::default()) };
        self.find_room(request, write, Call::Announce).await
    }

    pub async fn reserve(&self, request: &Request<'_>) -> Reply {
        let Some(write) = self.read(request)?.filter(|write| write.grows) else { return Ok(Allowed::default()) };
        let create = Call::Create { can_wait: false, generated_name: !write.meta.generate_name.is_empty() };
        self.find_room(request, write, if request.operation == Operation::Update { Call::Update } else { create }).await
    }
}
