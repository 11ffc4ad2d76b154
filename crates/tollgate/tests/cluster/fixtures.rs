//! The clusters that tests share.

use std::ops::Deref;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tollgate_testkit::harness::Fixture;
use tollgate_testkit::{
    Cdi, FaultProxy, Kind, KubeVirt, Nodes, Objects, Sandbox, SandboxOptions, Tollgate, TollgateOptions, eventually,
};

use crate::support::{BINARY, enable_cluster_quotas, sandbox_with};

/// A storage class whose claims can be expanded.
pub const CLASS: &str = "elastic";
/// Two priority classes, above and below pods that have none.
pub const HIGH: &str = "high";
pub const LOW: &str = "low";

#[derive(Default)]
pub struct Options {
    pub no_scheduler: bool,
    pub api_server_args: Vec<String>,
    /// More flags for `tollgate run`.
    pub args: Vec<String>,
    /// Default: the binary under test.
    pub binary: Option<PathBuf>,
}

/// Two nodes and one Tollgate, which enforces cluster quotas too.
pub struct Plain {
    pub tollgate: Tollgate,
    /// Between Tollgate and the API server.
    pub proxy: FaultProxy,
    pub nodes: Nodes,
    /// The `AAQ`'s spec at the start.
    settings: Value,
    pub sandbox: Sandbox,
}

/// The same with KubeVirt and CDI.
pub struct Cluster {
    pub kubevirt: KubeVirt,
    pub cdi: Cdi,
    plain: Plain,
}

async fn furnished(options: &Options) -> Result<(Sandbox, Nodes)> {
    let (no_scheduler, api_server_args) = (options.no_scheduler, options.api_server_args.clone());
    let sandbox = sandbox_with(SandboxOptions { no_scheduler, api_server_args, ..Default::default() }).await?;
    for (class, value) in [(HIGH, 1000), (LOW, -1000)] {
        sandbox.objects(Kind::PRIORITY_CLASS).apply(class, json!({"value": value})).await?;
    }
    sandbox.expandable_class(CLASS).await?;
    let nodes = Nodes::register(&sandbox, 2).await?;
    Ok((sandbox, nodes))
}

impl Plain {
    pub async fn start(options: Options) -> Result<Self> {
        let (sandbox, nodes) = furnished(&options).await?;
        Self::on(sandbox, nodes, options).await
    }

    async fn on(sandbox: Sandbox, nodes: Nodes, Options { args, binary, .. }: Options) -> Result<Self> {
        let proxy = FaultProxy::start(&sandbox).await?;
        let options = TollgateOptions { api_server_url: Some(proxy.url()), args, ..Default::default() };
        let tollgate = Tollgate::start(&sandbox, binary.unwrap_or(BINARY.into()), options).await?;
        // So that the garbage collector knows the new kinds.
        sandbox.restart_controller_manager()?;
        enable_cluster_quotas(&sandbox).await?;
        let settings = sandbox.objects(Kind::AAQ).get("aaq").await?["spec"].take();
        Ok(Self { tollgate, proxy, nodes, settings, sandbox })
    }

    /// Returns once Tollgate acts on the `AAQ` and the `TollgateConfig` as they are: it has acted on later edits of both.
    pub async fn wait_settings(&self) -> Result<()> {
        let (aaqs, configs) = (self.objects(Kind::AAQ), self.objects(Kind::TOLLGATE_CONFIG));
        if configs.get_opt("tollgate").await?.is_none() {
            configs.apply("tollgate", json!({"spec": {}})).await?;
        }
        let name = self.unique("marker");
        for marker in [Some(&name), None] {
            configs.patch("tollgate", json!({"spec": {"trusted": marker.map(|name| json!({"cdi": [name]}))}})).await?;
            aaqs.patch("aaq", json!({"metadata": {"annotations": {"tollgate.dev/suspended": marker}}})).await?;
            eventually("Tollgate to act on its settings", || async {
                let webhooks = self.objects(Kind::VALIDATING_WEBHOOKS).get("aaq-validator").await?["webhooks"].take();
                for shown in [aaqs.get("aaq").await?["status"].take(), webhooks] {
                    ensure!(shown.to_string().contains(&name) == marker.is_some(), "it has not");
                }
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}

impl Fixture for Plain {
    async fn restore(&self) -> Result<()> {
        self.proxy.heal();
        ensure!(!self.tollgate.logs().contains("panicked"), "a task of Tollgate's has panicked");
        if self.tollgate.exit_status().is_some() {
            Objects::namespaced(&self.admin(), Kind::LEASE, "aaq").delete("aaq-controller").await?;
            self.tollgate.restart().await?;
        }
        let (spec, configs) =
            (self.objects(Kind::AAQ).get("aaq").await?["spec"].take(), self.objects(Kind::TOLLGATE_CONFIG));
        let config = configs.get_opt("tollgate").await?;
        if spec == self.settings && config.is_none_or(|config| config["spec"] == json!({})) {
            return Ok(());
        }
        let cleared = spec.as_object().into_iter().flatten().map(|(field, _)| (field.clone(), Value::Null));
        self.patch_aaq(cleared.collect()).await?;
        self.patch_aaq(self.settings.clone()).await?;
        configs.delete("tollgate").await?;
        self.wait_settings().await
    }
}

impl Cluster {
    pub async fn start(options: Options) -> Result<Self> {
        Self::after(options, async |_| Ok(())).await
    }

    /// Runs `prepare` before Tollgate starts.
    pub async fn after(options: Options, prepare: impl AsyncFnOnce(&Sandbox) -> Result<()>) -> Result<Self> {
        let (sandbox, nodes) = furnished(&options).await?;
        let (kubevirt, cdi, ()) =
            tokio::try_join!(KubeVirt::install(&sandbox, &nodes), Cdi::install(&sandbox, &nodes), prepare(&sandbox))?;
        Ok(Self { kubevirt, cdi, plain: Plain::on(sandbox, nodes, options).await? })
    }
}

impl Fixture for Cluster {
    async fn restore(&self) -> Result<()> {
        self.plain.restore().await
    }
}

impl Deref for Cluster {
    type Target = Plain;

    fn deref(&self) -> &Plain {
        &self.plain
    }
}

impl Deref for Plain {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}
