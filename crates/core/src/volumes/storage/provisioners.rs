//! The built-in table of provisioners, for clusters without CDI's StorageProfiles.

use crate::Quantity;
use crate::object::storage::{AccessMode, Modes, VolumeMode};
use crate::selector::Labels;
use std::collections::HashMap;
use std::sync::LazyLock;

pub struct Known {
    pub modes: Vec<Modes>,
    pub minimum: Option<Quantity>,
}

static TABLE: LazyLock<HashMap<&str, Known>> = LazyLock::new(|| rows().filter_map(read_row).collect());

fn rows() -> impl Iterator<Item = &'static str> {
    include_str!("provisioners.txt").lines().filter(|line| !line.starts_with('#'))
}

fn read_row(row: &str) -> Option<(&str, Known)> {
    let mut fields = row.split_whitespace();
    let (key, minimum) = (fields.next()?, fields.next()?);
    let pair = |pair: &str| {
        let (access, volume) = pair.split_once('/')?;
        let access = match access {
            "RWO" => AccessMode::ReadWriteOnce,
            "ROX" => AccessMode::ReadOnlyMany,
            "RWX" => AccessMode::ReadWriteMany,
            _ => return None,
        };
        let volume = [("B", VolumeMode::Block), ("F", VolumeMode::Filesystem)]
            .into_iter()
            .find(|(letter, _)| *letter == volume)?
            .1;
        Some(Modes { access: vec![access], volume })
    };
    Some((key, Known { modes: fields.map(pair).collect::<Option<_>>()?, minimum: minimum.parse().ok() }))
}

/// The row for a class, with its key.
pub fn find(provisioner: &str, parameters: &Labels) -> Option<(&'static str, &'static Known)> {
    let key = format!("{provisioner}{}", suffix(provisioner, parameters)?);
    TABLE.get_key_value(key.as_str()).map(|(key, known)| (*key, known))
}

/// Some provisioners serve several kinds of storage, which the class's parameters tell apart.
fn suffix(provisioner: &str, parameters: &Labels) -> Option<&'static str> {
    let value = |key: &str| parameters.get(key).map_or("", |value| value.as_str());
    let nfs_if = |nfs: bool| if nfs { "/nfs" } else { "" };
    let fstype = value("csi.storage.k8s.io/fstype").to_lowercase();
    let shared_v3 = || {
        ["vers=3.0", "nolock"].iter().all(|option| value("sharedv4_mount_options").split(',').any(|set| set == *option))
    };
    Some(match provisioner {
        "kubevirt.io.hostpath-provisioner" if parameters.contains_key("overlayCSI") => "/overlay",
        "kubernetes.io/portworx-volume" => nfs_if(shared_v3()),
        "pxd.portworx.com" => match value("backend") {
            "pure_block" => "/pure_block",
            "pure_fa_file" => "/pure_fa_file",
            _ => nfs_if(!parameters.contains_key("backend") && shared_v3()),
        },
        "csi.trident.netapp.io" => match value("backendType") {
            backend if backend.starts_with("ontap-nas") => "/ontap-nas",
            backend if backend.starts_with("ontap-san") => "/ontap-san",
            "google-cloud-netapp-volumes"
                if value("selector").split([';', ',']).any(|term| term.trim() == "performance=flex") =>
            {
                "/gcnv-flex"
            }
            _ => return None,
        },
        "infinibox-csi-driver" => match value("storage_protocol") {
            "iscsi" | "fc" => "/iscsiorfibrechannel",
            "nvme" => "/nvme",
            "nfs" | "nfs_treeq" => "/nfs",
            _ => return None,
        },
        "csi.san.synology.com" => match value("protocol") {
            "iscsi" | "" => "/iscsi",
            "smb" => "/smb",
            "nfs" | "nfs_treeq" => "/nfs",
            _ => return None,
        },
        "csi.vsphere.vmware.com" => nfs_if(fstype.contains("nfs")),
        "csi-powerstore.dellemc.com" | "csi-vxflexos.dellemc.com" | "csi-powermax.dellemc.com" => {
            nfs_if(fstype == "nfs")
        }
        "csi-unity.dellemc.com" => nfs_if(value("protocol").eq_ignore_ascii_case("nfs")),
        "csi.huawei.com" => nfs_if(value("protocol") == "nfs"),
        "driver.longhorn.io" if value("migratable") == "true" => "/migratable",
        "driver.longhorn.io" if !value("nfsOptions").is_empty() => "/nfs",
        "driver.longhorn.io" if !value("fsType").is_empty() => "/fs",
        "ebs.csi.aws.com" => match value("type") {
            "io1" => "/io1",
            "io2" => "/io2",
            "gp2" | "gp3" => "/gp",
            _ => "",
        },
        "pd.csi.storage.gke.io"
            if matches!(value("type"), "hyperdisk-balanced" | "hyperdisk-balanced-high-availability") =>
        {
            "/hyperdisk"
        }
        "vpc.file.csi.ibm.io" => match (value("profile"), value("vmState") == "true") {
            ("rfs", false) => "/rfs",
            ("rfs", true) => "/rfs-rwo",
            ("dp2", false) => "/dp2",
            ("dp2", true) => "/dp2-rwo",
            _ => "",
        },
        _ => "",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_read() {
        assert_eq!(TABLE.len(), rows().count());
    }

    #[test]
    fn parameters_choose_the_row() {
        for (provisioner, parameters, key) in [
            ("ebs.csi.aws.com", &[("type", "gp3")][..], Some("ebs.csi.aws.com/gp")),
            ("ebs.csi.aws.com", &[("type", "st1")], Some("ebs.csi.aws.com")),
            ("pxd.portworx.com", &[("sharedv4_mount_options", "nolock,vers=3.0")], Some("pxd.portworx.com/nfs")),
            (
                "pxd.portworx.com",
                &[("backend", ""), ("sharedv4_mount_options", "nolock,vers=3.0")],
                Some("pxd.portworx.com"),
            ),
            (
                "driver.longhorn.io",
                &[("migratable", "true"), ("fsType", "ext4")],
                Some("driver.longhorn.io/migratable"),
            ),
            ("vpc.file.csi.ibm.io", &[("profile", "dp2"), ("vmState", "true")], Some("vpc.file.csi.ibm.io/dp2-rwo")),
            ("csi.trident.netapp.io", &[("backendType", "solidfire")], None),
            ("example.com/unknown", &[], None),
        ] {
            let parameters = parameters.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
            assert_eq!(find(provisioner, &parameters).map(|(key, _)| key), key);
        }
    }
}
