//! The demo on a real node. Tollgate and the containers really run. A guest cannot, so VMs are played on two more nodes.

use std::path::Path;

use anyhow::Result;
use tollgate_testkit::{Cdi, KubeVirt, Nodes, RealNode, RealNodeOptions};

use super::{explain, heading, import, print_access, quote, say, show, story};
use crate::node::install::install;
use crate::node::site::{Site, real_pod, wait_phase};

pub async fn run(binary: &Path, keep: bool) -> Result<()> {
    heading("Booting a real node, and installing Tollgate's image on it");
    let site = Site::start(binary, RealNodeOptions { beside_fake_nodes: true }).await?;
    install(&site).await?.lines().for_each(|line| say(&format!("  $ {line}")));
    site.wait_whole(&[]).await?;
    kubectl(&site, "-n aaq get pods -o wide").await?;

    say("For the VMs, actors play two more nodes, KubeVirt and CDI.");
    site.shell(&format!("kubectl cordon {}", RealNode::NAME)).await?;
    let nodes = Nodes::register(&site, 2).await?;
    let (kubevirt, cdi) = (KubeVirt::install(&site, &nodes).await?, Cdi::install(&site, &nodes).await?);
    story(&site, binary, &kubevirt).await?;
    import(&site, &cdi).await?;
    site.shell(&format!("kubectl cordon {}; kubectl uncordon {}", nodes.names().join(" "), RealNode::NAME)).await?;

    containers(&site).await?;
    if !keep {
        println!("\nTo try your own manifests: cargo demo --node --keep");
        return Ok(());
    }
    heading("Your turn, in another terminal");
    println!("    nsenter --net=/proc/{}/ns/net bash", std::process::id());
    print_access(&site);
    println!("    alias tollgate='{}'\n", binary.display());
    say("The node can pull nothing. Its image nodes.test/busybox:1 runs a container's one argument as a shell script.");
    say("Ctrl-C removes everything.");
    std::future::pending().await
}

async fn containers(site: &Site) -> Result<()> {
    heading("7. Two real containers take turns in a quota that holds one");
    let (team, _) = site.team("100m").await?;
    for name in ["first", "second"] {
        team.create(real_pod(name, "echo \"$HOSTNAME runs on Linux $(/bin/busybox uname -r)\"").cpu("100m")).await?;
    }
    let first = wait_phase(&team, "first", "Running").await?;
    team.wait_held("second").await?;
    show(site, &team, "pods").await?;
    explain(site, &site.binary, &team, "pod/second").await?;
    say("The first ends its work, and the kubelet starts the second.\n");
    site.node.signal(&first, "SIGUSR1").await?;
    wait_phase(&team, "second", "Running").await?;
    show(site, &team, "pods").await?;
    kubectl(site, &format!("-n {} logs second", team.name())).await
}

async fn kubectl(site: &Site, args: &str) -> Result<()> {
    quote("kubectl", &[args], &site.shell(&format!("kubectl {args}")).await?);
    Ok(())
}
