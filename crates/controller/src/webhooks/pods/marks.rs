//! What Tollgate writes on a new pod about who created it.

use super::PodWebhooks;
use super::recovery::JOB_CONTROLLER;
use crate::webhooks::review::{Allowed, Denied, Request};
use tollgate_api::names::annotation;
use tollgate_api::proof;
use tollgate_api::view::pod::{ClaimedRole, PodView};
use tollgate_core::object::vm::Stamp;
use tollgate_core::price::passage::Passage;
use tollgate_kube::clock;

impl PodWebhooks {
    /// Whether the request comes from the controller that such pods belong to.
    pub(super) fn is_trusted_for(&self, request: &Request<'_>, claimed_role: &ClaimedRole) -> bool {
        let config = self.settings.config();
        let is_cdis = matches!(claimed_role, ClaimedRole::Worker(_)) && !claimed_role.is_recovery();
        request.is_from(if is_cdis { &config.trusted_cdi } else { &config.trusted_kubevirt })
    }

    /// The requester, if it is a service account that no tenant could own. It may be a KubeVirt that is not trusted yet.
    fn stranger<'a>(&self, request: &'a Request<'_>) -> Option<&'a str> {
        let user = request.user_info.username.as_str();
        let (namespace, _) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
        (namespace != request.namespace && !self.engine.lock().view().limits.is_gated(namespace)).then_some(user)
    }

    /// Replaces whatever the pod came with by what Tollgate itself knows of its creator.
    pub(super) async fn write_marks(
        &self,
        request: &Request<'_>,
        pod: &mut PodView,
        allowed: &mut Allowed,
    ) -> Result<(), Denied> {
        let (mut mark, mut creator) = (None, None);
        if let Some(claimed_role) = pod.claimed_role() {
            let earned = match claimed_role.is_recovery() {
                true => self.is_genuine_recovery(request, &pod.metadata).await?,
                false => self.is_trusted_for(request, &claimed_role),
            };
            let (keys, is_launcher) = (self.credentials.keys(), matches!(claimed_role, ClaimedRole::Launcher { .. }));
            if earned || is_launcher {
                allowed.ensure_name(&mut pod.metadata);
            }
            mark = Some(if earned { pod.prove(&claimed_role, &keys, clock::now().wall) } else { proof::NONE.into() });
            creator =
                (is_launcher && !earned).then(|| keys.seal(annotation::CREATOR, &pod.path(), &self.stranger(request)));
        }
        let birthmark = pod.birthmark(&self.credentials.keys());
        for key in annotation::POD_MARKS {
            let value = match key {
                annotation::PROOF => mark.as_deref(),
                annotation::CREATOR => creator.as_deref(),
                annotation::BORN_RECLAIMABLE => birthmark.as_deref(),
                _ => None,
            };
            allowed.annotate(&mut pod.metadata, key, value);
        }
        Ok(())
    }

    /// For a pod that takes no gate, and so gets no later write.
    pub(super) fn note_passage(&self, passage: Passage, pod: &mut PodView, allowed: &mut Allowed) {
        let (key, value) = match passage {
            Passage::Launcher(guest) => {
                (annotation::GUEST, self.credentials.keys().seal_stamp(Stamp { guest, proven: true }, pod.origin()))
            }
            Passage::FreeWorker => (annotation::WAIVED, "true".into()),
            _ => return,
        };
        allowed.annotate(&mut pod.metadata, key, Some(&value));
    }

    /// Whether a pod has the mark that its creator gets. Otherwise `admit` was not reached, or another webhook has undone
    /// its work.
    pub(super) fn are_marks_in_place(&self, request: &Request<'_>, pod: &PodView) -> bool {
        let is_proof = pod.metadata.annotation(annotation::PROOF).map(|mark| mark != proof::NONE);
        pod.claimed_role().is_none_or(|claimed_role| match is_proof {
            Some(is_proof) if claimed_role.is_recovery() => !is_proof || request.is_from_controller(JOB_CONTROLLER),
            is_proof => is_proof == Some(self.is_trusted_for(request, &claimed_role)),
        })
    }
}
