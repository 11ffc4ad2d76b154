//! Claims and DataVolumes, with the default class and rendering applied.

use super::limit_ranges::CLAIM;
use super::{NewClaim, Plan, Planner, Refusal};
use crate::check::report::{BadInput, Warning};
use crate::check::tidy::{at, part, text};
use serde_json::Value;
use tollgate_api::names::{annotation, cdi};
use tollgate_api::proof::Keyring;
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::{Number, Requirements};
use tollgate_core::Name;
use tollgate_core::ids::ObjectRef;
use tollgate_core::object::claim::Claim;
use tollgate_core::object::storage::{Draft, VolumeMode};

impl Planner<'_> {
    pub(super) fn claim(&mut self, plan: &mut Plan<'_>, object: Value) -> Result<(), BadInput> {
        let claim = self.new_claim(plan, &plan.document.id.name, "", &object)?;
        plan.claims.extend(claim);
        Ok(())
    }

    /// The claim that stands at `path`, unless its size cannot be told.
    pub(super) fn new_claim(
        &mut self,
        plan: &mut Plan<'_>,
        name: &str,
        path: &str,
        object: &Value,
    ) -> Result<Option<NewClaim>, BadInput> {
        let view: ClaimView = part(plan.document, path, object)?;
        let (meta, mut draft) = (&view.metadata, view.draft());
        draft.class = draft.class.or_else(|| self.catalog.default_class().cloned());
        // One that was read from a cluster has its final size.
        let is_copy = meta.annotation(annotation::RENDERED).is_some() || meta.creation_timestamp.is_some();
        let by_cdi = self.catalog.cdi.is_some() && meta.label(cdi::RENDER_LABELS[0]) == Some("true");
        let rendered = view.wants_rendering() && (self.rendering || by_cdi) && !is_copy;
        if draft.request.is_none() && !(rendered && draft.copied) {
            let path = format!("{path}.spec.resources.requests.storage");
            return Err(plan.document.bad(path.trim_start_matches('.'), "a claim needs a size"));
        }
        Ok(self.finish(plan, name, &view, draft, rendered))
    }

    pub(super) fn data_volume(&mut self, plan: &mut Plan<'_>, object: Value) -> Result<(), BadInput> {
        self.disk(plan, "spec", &object, None)
    }

    /// The claim of a DataVolume, or of a VM's template for one, whose spec stands at `path`.
    pub(super) fn disk(
        &mut self,
        plan: &mut Plan<'_>,
        path: &str,
        object: &Value,
        preferred_class: Option<&Name>,
    ) -> Result<(), BadInput> {
        let (name, spec) = (text(at(object, "metadata.name")), &object["spec"]);
        let Some(api) = ["pvc", "storage"].into_iter().find(|api| !spec[api].is_null()) else {
            return Err(plan.document.bad(path, "a DataVolume needs storage or pvc"));
        };
        let mut view = ClaimView::default();
        view.spec = part(plan.document, &format!("{path}.{api}"), &spec[api])?;
        let mut draft = view.draft();
        draft.class = draft.class.or_else(|| preferred_class.cloned());
        draft.archive = spec["contentType"] == "archive";
        if api == "pvc" {
            draft.class = draft.class.or_else(|| self.catalog.default_class().cloned());
        } else if view.spec.volume_mode.is_none() {
            draft.volume = None;
        }
        if draft.request.is_none() {
            let source = at(spec, "source.pvc");
            let namespace = source["namespace"].as_str().map_or(plan.id().namespace.clone(), Name::new);
            draft.request = self.sizes.get(&(namespace, text(&source["name"]).into())).copied();
            draft.copied = true;
        }
        plan.imports |= at(spec, "source.blank").is_null() && at(object, "status.phase") != "Succeeded";
        let claim = self.finish(plan, name, &view, draft, api == "storage");
        plan.claims.extend(claim);
        Ok(())
    }

    pub(super) fn finish(
        &mut self,
        plan: &mut Plan<'_>,
        name: &str,
        view: &ClaimView,
        draft: Draft,
        render: bool,
    ) -> Option<NewClaim> {
        let Some(request) = draft.request else {
            plan.unpriced.push(format!("claim {name:?} takes its size from a source that is unknown; state the size"));
            return None;
        };
        let (mut class, mut size, mut refusal) = (draft.class.clone(), request, None);
        let rendered = render.then(|| self.catalog.render(&draft)).map(|first| match first {
            // The class or its profile may only be missing from the input. Then assume the mode that costs more.
            Err(why) if why.is_for_absence() && !self.complete => self.catalog.render(&Draft {
                access: vec![tollgate_core::object::storage::AccessMode::ReadWriteOnce],
                volume: draft.volume.or(Some(VolumeMode::Filesystem)),
                ..draft.clone()
            }),
            other => other,
        });
        match rendered {
            Some(Ok(rendered)) => {
                let known = self.complete || self.catalog.cdi.is_some() || draft.copied;
                if !known && plan.id().group.ends_with("kubevirt.io") && rendered.volume != Some(VolumeMode::Block) {
                    self.warnings.push(Warning::general(
                        "the input has no CDIConfig, so the overhead that CDI adds to disks on a file system is not counted",
                    ));
                }
                (class, size) = (rendered.class, rendered.size.map_or(request, |size| size.amount));
            }
            Some(Err(why)) => refusal = Some(Refusal::new("CannotRender", why)),
            None => {}
        }
        let asked = Requirements { requests: [("storage".into(), Number(size))].into(), ..Requirements::default() };
        let breach = self.defaults.limit_ranges(&plan.id().namespace).find_map(|range| range.breach(CLAIM, &asked));
        let (namespace, name) = plan.key(name);
        self.sizes.insert((namespace.clone(), name.clone()), size);
        let Claim { scopes, volume, state_for, .. } = view.facts(&Keyring::default());
        let id = ObjectRef { namespace, name, ..ObjectRef::default() };
        Some(NewClaim {
            facts: Claim { id, scopes, volume, state_for, class, size, ..Claim::default() },
            refusal: refusal.or(breach.map(|why| Refusal::new("LimitRange", why))),
        })
    }
}
