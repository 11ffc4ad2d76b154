//! OpenShift's cluster quota API, with nothing behind it: a test writes the status.

use anyhow::Result;

use super::crd::{self, Crd};
use crate::{Kind, Objects, Sandbox};

const KIND: Kind = Kind::new("quota.openshift.io/v1", "ClusterResourceQuota", "clusterresourcequotas");

impl Sandbox {
    /// Installs a stand-in CRD, and returns a handle on its objects.
    pub async fn serve_openshift_quotas(&self) -> Result<Objects> {
        let crd = Crd { kind: KIND, short_names: &["clusterquota"], namespaced: false, status_subresource: true };
        crd::install(&self.admin(), &[crd]).await?;
        Ok(self.objects(KIND))
    }
}
