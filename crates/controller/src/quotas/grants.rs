//! Writes a grant's status if it differs.

use super::status::write_status;
use super::store::Quotas;
use crate::engine::SharedEngine;
use tollgate_api::crd::Condition;
use tollgate_api::crd::sharing::GrantStatus;
use tollgate_api::kind::Kind;
use tollgate_core::Name;
use tollgate_core::limits::grants::GrantFinding;
use tollgate_core::policy::conditions::reason::INVALID_SPEC;
use tollgate_kube::{ApiError, Cluster};

pub struct GrantStatuses {
    pub cluster: &'static Cluster,
    pub engine: &'static SharedEngine,
    pub quotas: &'static Quotas,
}

impl GrantStatuses {
    pub async fn reconcile(&self, name: &Name) -> Result<(), ApiError> {
        let Some(view) = self.quotas.store.lock().grants.get(name).cloned() else { return Ok(()) };
        let GrantFinding { is_ready, reason, message } = match &view.grant {
            Ok(grant) => {
                let engine = self.engine.lock();
                grant.finding(engine.view().limits.as_written(&grant.quota), engine.view().now.wall)
            }
            Err(error) => GrantFinding { is_ready: false, reason: INVALID_SPEC, message: error.to_string() },
        };
        let (before, generation) = (view.status.conditions.as_deref().unwrap_or_default(), view.meta.generation);
        let ready = Condition::following(before, "Ready", is_ready, reason, Some(message), generation);
        let status = GrantStatus { observed_generation: Some(generation), conditions: Some(vec![ready]) };
        if status == view.status {
            Ok(())
        } else {
            write_status(self.cluster, Kind::GRANT, &view.meta.id(), &status).await
        }
    }
}
