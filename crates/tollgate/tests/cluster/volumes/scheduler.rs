//! Node limits, compared with the real scheduler on random pods and CSINodes.
//!
//! Each trial has drivers of its own, so that trials use none of each other's room. Tollgate judges
//! first. The namespace is then ungated, and the scheduler judges the very same pods.

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tollgate_testkit::{GATING_LABEL, Named, Nodes, PodBuilder, Sandbox, claim_of, eventually, node_of};

use super::classes::add_class;
use super::limits::{REASON, csi, set_limits};
use crate::storage::Tenant;

const SEED: u64 = 20;
const TRIALS: usize = 40;

#[derive(Clone, Copy, Debug)]
enum Volume {
    /// Two with the same handle are one volume.
    Bound {
        driver: usize,
        handle: usize,
    },
    /// Bound to a volume that is not a CSI driver's, though its class is.
    Nfs,
    Unbound {
        driver: usize,
    },
    Ephemeral {
        driver: usize,
    },
}

#[derive(Debug)]
struct Trial {
    name: String,
    /// Each is also the name of a class.
    drivers: [String; 2],
    /// By node, then by driver.
    limits: Vec<[Option<usize>; 2]>,
    volumes: Vec<Volume>,
    /// A pod on this node uses the claims among the first so many volumes.
    resident: Option<(usize, usize)>,
}

impl Trial {
    fn random(rng: &mut Rng, index: usize, nodes: usize) -> Self {
        let name = format!("trial-{index}");
        let limits = (0..nodes).map(|_| [(); 2].map(|()| (rng.u8(..12) > 0).then(|| rng.usize(1..=3)))).collect();
        let only_bound = rng.u8(..4) == 0;
        let volume = |_| {
            let driver = usize::from(rng.u8(..5) == 0);
            match if only_bound { 0 } else { rng.u8(..10) } {
                0..4 => Volume::Bound { driver, handle: rng.usize(..6) },
                4 => Volume::Nfs,
                5..7 => Volume::Unbound { driver },
                _ => Volume::Ephemeral { driver },
            }
        };
        let volumes: Vec<_> = (0..2 + index % 5).map(volume).collect();
        let resident = rng.bool().then(|| (rng.usize(..nodes), rng.usize(1..=2 * volumes.len())));
        Self {
            drivers: ["a", "b"].map(|letter| format!("{letter}.{name}.example.com")),
            name,
            limits,
            volumes,
            resident,
        }
    }

    /// Creates all but the pod, and returns that.
    async fn prepare(&self, sandbox: &Sandbox, team: &Tenant, nodes: &Nodes) -> Result<PodBuilder> {
        for driver in &self.drivers {
            add_class(sandbox, driver, driver).await?;
        }
        let mut pod = PodBuilder::named(&self.name);
        let mut resident = PodBuilder::named(&format!("resident-{}", self.name));
        for (index, volume) in self.volumes.iter().enumerate() {
            let name = format!("v{index}");
            let (class, source) = match *volume {
                Volume::Bound { driver, handle } => (0, Some(csi(&self.drivers[driver], &handle.to_string()))),
                Volume::Nfs => (0, Some(json!({"nfs": {"server": "nfs.example.invalid", "path": "/"}}))),
                Volume::Unbound { driver } | Volume::Ephemeral { driver } => (driver, None),
            };
            let claim = claim_of(&format!("{}-{name}", self.name), "1Gi", &self.drivers[class]);
            if let Volume::Ephemeral { .. } = volume {
                pod = pod.ephemeral(&name, &claim);
                continue;
            }
            let claim = team.claims().create(claim).await?;
            if let Some(source) = source {
                team.provision_from(claim.object_name(), source).await?;
            }
            pod = pod.claim(&name, claim.object_name());
            if self.resident.is_some_and(|(_, shared)| index < shared) {
                resident = resident.claim(&name, claim.object_name());
            }
        }
        if let Some((node, _)) = self.resident {
            team.create(resident.node_name(&nodes.names()[node])).await?;
        }
        Ok(pod)
    }

    async fn wait_judged(&self, team: &Tenant) -> Result<()> {
        eventually(&format!("Tollgate to judge {self:?}"), || async {
            let warnings = team.warnings(&self.name).await?;
            let told = warnings.iter().any(|(reason, _)| reason == REASON);
            ensure!(told || !team.is_gated(&self.name).await?, "{warnings:?}");
            Ok(())
        })
        .await
    }

    async fn is_placed(&self, team: &Tenant) -> Result<bool> {
        eventually(&format!("the scheduler to judge {self:?}"), || async {
            let pod = team.pod(&self.name).await?;
            let status = json!(pod.status).to_string();
            if node_of(&pod).is_some() || status.contains("exceed max volume count") {
                return Ok(node_of(&pod).is_some());
            }
            // With no provisioner at work, this is as far as a pod with an unbound claim gets.
            for index in 0..self.volumes.len() {
                let claim = team.claims().get(&format!("{}-v{index}", self.name)).await?;
                if claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"].is_string() {
                    return Ok(true);
                }
            }
            bail!("{status}")
        })
        .await
    }
}

async fn each<T, R>(items: impl IntoIterator<Item = T>, action: impl AsyncFn(T) -> Result<R>) -> Result<Vec<R>> {
    stream::iter(items).map(|item| action(item)).buffered(8).try_collect().await
}

pub async fn nothing_that_it_would_place_is_held(sandbox: &Sandbox, nodes: &Nodes) -> Result<()> {
    let seed = std::env::var("TOLLGATE_SEED").map_or(Ok(SEED), |seed| seed.parse())?;
    let mut rng = Rng::with_seed(seed);
    let trials: Vec<_> = (0..TRIALS).map(|index| Trial::random(&mut rng, index, nodes.names().len())).collect();
    for (index, node) in nodes.names().iter().enumerate() {
        let limits = trials.iter().flat_map(|trial| trial.drivers.iter().map(String::as_str).zip(trial.limits[index]));
        set_limits(sandbox, node, &limits.collect::<Vec<_>>()).await?;
    }
    let team = Tenant::new(sandbox, "random").await?;
    let pods = each(&trials, async |trial| trial.prepare(sandbox, &team, nodes).await).await?;
    each(pods, async |pod| team.create(pod).await).await?;
    each(&trials, async |trial| trial.wait_judged(&team).await).await?;
    let released = team.released().await?;

    team.set_label(GATING_LABEL, None).await?;
    let placed = each(&trials, async |trial| trial.is_placed(&team).await).await.context(format!("seed {seed}"))?;
    let verdicts =
        || trials.iter().zip(&placed).map(|(trial, placed)| (trial, !released.contains(&trial.name), *placed));
    if let Some((trial, ..)) = verdicts().find(|(_, held, placed)| *held && *placed) {
        bail!("seed {seed}: the scheduler placed what Tollgate held: {trial:?}");
    }
    // One driver on empty nodes leaves nothing that Tollgate cannot know.
    let is_simple = |trial: &Trial| {
        let second = |volume: &Volume| {
            matches!(
                volume,
                Volume::Bound { driver: 1, .. } | Volume::Unbound { driver: 1 } | Volume::Ephemeral { driver: 1 }
            )
        };
        trial.resident.is_none() && !trial.volumes.iter().any(second)
    };
    if let Some((trial, ..)) = verdicts().find(|(trial, held, placed)| is_simple(trial) && !held && !placed) {
        bail!("seed {seed}: Tollgate released what no node can take: {trial:?}");
    }
    let held = verdicts().filter(|(_, held, _)| *held).count();
    let placed = placed.iter().filter(|placed| **placed).count();
    println!("seed {seed}: of {TRIALS} pods, {held} were held and {placed} placed");
    ensure!(held >= 3 && placed >= 3, "seed {seed} shows too little");
    Ok(())
}
