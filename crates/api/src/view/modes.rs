//! The modes of claims and volumes, by their names.

use tollgate_core::object::storage::{AccessMode, VolumeMode};

pub fn access_mode(text: &str) -> Option<AccessMode> {
    use AccessMode::{ReadOnlyMany, ReadWriteMany, ReadWriteOnce, ReadWriteOncePod};
    match text {
        "ReadWriteOnce" => Some(ReadWriteOnce),
        "ReadOnlyMany" => Some(ReadOnlyMany),
        "ReadWriteMany" => Some(ReadWriteMany),
        "ReadWriteOncePod" => Some(ReadWriteOncePod),
        _ => None,
    }
}

pub fn volume_mode(text: &str) -> Option<VolumeMode> {
    match text {
        "Block" => Some(VolumeMode::Block),
        "Filesystem" => Some(VolumeMode::Filesystem),
        _ => None,
    }
}
