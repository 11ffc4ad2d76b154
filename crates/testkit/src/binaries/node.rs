//! The container runtime and the network tools of a real node, from Debian's packages.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{apt, cache_folder, lock, progress};

const PACKAGES: &str = "containerd runc containernetworking-plugins busybox-static iptables libnftnl11 libip4tc2 libip6tc2 \
                        libxtables12 libnfnetlink0 libnetfilter-conntrack3 libmnl0";

/// The folder in which they are unpacked. Nothing is installed on the machine.
pub(crate) fn node_tools() -> Result<PathBuf> {
    let cache = cache_folder()?;
    let (prefix, _lock) = (cache.join("node"), lock(&cache)?);
    let (root, marker) = (prefix.join("root"), prefix.join(".complete"));
    if marker.exists() {
        return Ok(root);
    }
    if prefix.exists() {
        fs::remove_dir_all(&prefix).context("cannot remove an unfinished install")?;
    }
    progress(&format!("Unpacking containerd and iptables in {} (once)", prefix.display()));
    fs::create_dir_all(&prefix)?;
    apt::extract(&Vec::from_iter(PACKAGES.split_whitespace()), false, &prefix)
        .context("a real node needs containerd and iptables from the packages of Debian or a relative")?;
    for (family, part) in
        ["iptables", "ip6tables"].into_iter().flat_map(|it| [(it, ""), (it, "-save"), (it, "-restore")])
    {
        symlink("xtables-nft-multi", root.join(format!("usr/sbin/{family}{part}")))?;
    }
    File::create(marker)?;
    Ok(root)
}
