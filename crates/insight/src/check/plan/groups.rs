//! The group that a template puts its pods in, and whether it makes them reclaimable.

use super::{Plan, Replicas};
use crate::check::report::BadInput;
use crate::check::tidy::{at, part};
use serde_json::Value;
use tollgate_api::names::{RECLAIMABLE, annotation, kueue};
use tollgate_api::view::ties;
use tollgate_core::object::workload::{WorkloadKind, WorkloadName};

impl Plan<'_> {
    fn workload(&self) -> WorkloadName {
        let (kind, name) = (self.id().kind.to_lowercase(), &self.id().name);
        // Objects whose names are generated are different ones.
        let name = if self.document.generated { format!("{name}~{}", self.document.place) } else { name.to_string() };
        match kind.as_str() {
            "virtualmachine" | "virtualmachineinstance" => WorkloadName::new(WorkloadKind::Vm, &name),
            "cronjob" => WorkloadName::new(WorkloadKind::Job, &format!("{name}-")),
            _ => WorkloadName::parse(&format!("{kind}/{name}")),
        }
    }

    /// `path` leads to the metadata that the pods get.
    pub(super) fn join_group(&self, pods: &mut Replicas, object: &Value, path: &str) -> Result<(), BadInput> {
        let metadata = at(object, path);
        pods.facts.scopes.reclaimable = metadata["labels"][RECLAIMABLE] == "true";
        if [annotation::GROUP_SIZE, kueue::GROUP_SIZE].iter().all(|key| metadata["annotations"][key].is_null()) {
            return Ok(());
        }
        let (owner, facts) = (self.workload(), &mut pods.facts);
        facts.membership = ties::membership(&part(self.document, path, metadata)?, || owner.clone()).map(Box::new);
        facts.ownership = (self.id().kind != "Pod").then(|| owner.into());
        Ok(())
    }
}
