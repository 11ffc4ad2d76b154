//! The kinds that rendering reads: CDI's profiles and clone sources, and volume snapshots.

use anyhow::Result;

use super::crd::{self, Crd};
use crate::{Kind, Sandbox};

impl Kind {
    pub const STORAGE_PROFILE: Self = Self::new("cdi.kubevirt.io/v1beta1", "StorageProfile", "storageprofiles");
    pub const CLONE_SOURCE: Self = Self::new("cdi.kubevirt.io/v1beta1", "VolumeCloneSource", "volumeclonesources");
    pub const SNAPSHOT: Self = Self::new("snapshot.storage.k8s.io/v1", "VolumeSnapshot", "volumesnapshots");
}

/// With no controller behind them, a test writes each status along with its object.
const CRDS: [Crd; 3] = [
    Crd { kind: Kind::STORAGE_PROFILE, short_names: &[], namespaced: false, status_subresource: false },
    Crd { kind: Kind::CLONE_SOURCE, short_names: &[], namespaced: true, status_subresource: false },
    Crd { kind: Kind::SNAPSHOT, short_names: &[], namespaced: true, status_subresource: false },
];

impl Sandbox {
    /// Serves StorageProfiles, VolumeCloneSources and VolumeSnapshots.
    pub async fn install_profile_crds(&self) -> Result<()> {
        crd::install(&self.admin(), &CRDS).await
    }

    /// Removes those kinds, and so all their objects.
    pub async fn remove_profile_crds(&self) -> Result<()> {
        crd::remove(&self.admin(), &CRDS).await
    }
}
