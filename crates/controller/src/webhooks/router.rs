//! Which webhook answers which route.

use super::claims::delete::DeleteWebhook;
use super::claims::render::RenderWebhook;
use super::claims::reserve::ClaimWebhooks;
use super::objects::ObjectWebhooks;
use super::pods::PodWebhooks;
use super::quantities;
use super::quotas::QuotaWebhook;
use super::review::{Allowed, Denied, Reply, Request};
use super::settings::SettingsWebhook;
use super::sharing::SharingWebhook;
use super::vmis::VmiWebhooks;
use tollgate_api::webhooks::route::Route;

pub struct Router {
    pub settings: SettingsWebhook,
    pub pods: PodWebhooks,
    pub vmis: VmiWebhooks,
    pub claims: ClaimWebhooks,
    pub objects: ObjectWebhooks,
    pub deletes: DeleteWebhook,
    pub render: &'static RenderWebhook,
    pub quotas: &'static QuotaWebhook,
    pub sharing: SharingWebhook,
}

impl Router {
    pub(super) async fn review(&self, route: Route, request: &Request<'_>) -> Reply {
        match route {
            Route::Gate => Ok(Allowed::default()),
            Route::Admit => self.pods.admit(request).await,
            Route::Reserve => self.pods.reserve(request).await,
            Route::Announce => self.pods.announce(request).await,
            Route::Guard => self.pods.guard(request).await,
            Route::Job => self.pods.sign_job(request),
            Route::VmiAnnounce => self.vmis.announce(request).await,
            Route::VmiGuard => self.vmis.guard(request).await,
            Route::ClaimAnnounce => self.claims.announce(request).await,
            Route::ClaimReserve => self.claims.reserve(request).await,
            Route::ObjectAnnounce => self.objects.announce(request).await,
            Route::ObjectReserve => self.objects.reserve(request).await,
            Route::ClaimDelete => self.deletes.review(request).await,
            Route::Render => self.render.review(request).await,
            Route::Quotas => self.quotas.review(request).await,
            Route::Ancestry => self.sharing.note_ancestors(request).await,
            Route::Sharing => self.sharing.review(request).await,
            Route::Settings => self.settings.review(request).await,
            Route::Quantities => quantities::review(request),
            Route::Peer | Route::Standby => Err(Denied::Forbidden("not a webhook".into())),
        }
    }
}
