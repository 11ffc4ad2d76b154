//! What Tollgate writes on a new pod about who created it.

use super::recovery::{self, JOB_CONTROLLER};
use crate::http::review::{Allowed, Denied, Request};
use crate::state::State;
use tollgate_api::names::annotation;
use tollgate_api::proof;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::pod::{Guise, PodView};

/// Names an object as the API server would, since a proof must cover the name.
pub fn ensure_name(meta: &mut Meta, allowed: &mut Allowed) {
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    if meta.name.is_empty() && !meta.generate_name.is_empty() {
        let suffix: String =
            (0..5).filter_map(|_| fastrand::choice(LETTERS)).map(|letter| char::from(*letter)).collect();
        meta.name = format!("{}{suffix}", &meta.generate_name[..meta.generate_name.floor_char_boundary(58)]).into();
        allowed.add("/metadata/name", &meta.name);
    }
}

/// Whether the request comes from the controller that such pods belong to.
pub fn is_trusted_for(state: &State, request: &Request<'_>, guise: &Guise) -> bool {
    let config = state.config.read();
    let is_cdis = matches!(guise, Guise::Worker(_)) && !guise.is_recovery();
    request.is_from(if is_cdis { &config.trusted_cdi } else { &config.trusted_kubevirt })
}

/// The requester, if it is a service account that no tenant could own. It may be a KubeVirt that is not trusted yet.
fn stranger<'a>(state: &State, request: &'a Request<'_>) -> Option<&'a str> {
    let user = request.user_info.username.as_str();
    let (namespace, _) = user.strip_prefix("system:serviceaccount:")?.split_once(':')?;
    (namespace != request.namespace && !state.core().engine.is_gated(namespace)).then_some(user)
}

/// Replaces whatever the pod came with by what Tollgate itself knows of its creator.
pub async fn write(
    state: &State,
    request: &Request<'_>,
    pod: &mut PodView,
    allowed: &mut Allowed,
) -> Result<(), Denied> {
    let (mut mark, mut creator) = (None, None);
    if let Some(guise) = pod.guise() {
        let earned = match guise.is_recovery() {
            true => recovery::is_genuine(state, request, &pod.metadata).await?,
            false => is_trusted_for(state, request, &guise),
        };
        let (keys, is_launcher) = (state.trust.keys(), matches!(guise, Guise::Launcher { .. }));
        if earned || is_launcher {
            ensure_name(&mut pod.metadata, allowed);
        }
        mark = Some(if earned { pod.prove(&guise, &keys, state.now().wall) } else { proof::NONE.into() });
        creator =
            (is_launcher && !earned).then(|| keys.seal(annotation::CREATOR, &pod.path(), &stranger(state, request)));
    }
    for key in annotation::POD_MARKS {
        let value = match key {
            annotation::PROOF => mark.as_deref(),
            annotation::CREATOR => creator.as_deref(),
            _ => None,
        };
        allowed.annotate(&mut pod.metadata, key, value);
    }
    Ok(())
}

/// Whether a pod has the mark that its creator gets. Otherwise `admit` was not reached, or another webhook has undone
/// its work.
pub fn are_in_place(state: &State, request: &Request<'_>, pod: &PodView) -> bool {
    let is_proof = pod.metadata.annotation(annotation::PROOF).map(|mark| mark != proof::NONE);
    pod.guise().is_none_or(|guise| match is_proof {
        Some(is_proof) if guise.is_recovery() => !is_proof || request.is_from_controller(JOB_CONTROLLER),
        is_proof => is_proof == Some(is_trusted_for(state, request, &guise)),
    })
}
