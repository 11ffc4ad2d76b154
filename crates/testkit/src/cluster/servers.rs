//! Further API servers, and restoring etcd under all of them.

use super::commands::Commands;
use super::process::Process;
use super::{Clients, Identity, Port, Sandbox, check_ready};
use crate::net::lag::LaggingLink;
use crate::text;
use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Full};
use serde_json::Value;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// One more API server on the sandbox's etcd.
pub struct ApiServer {
    process: Process,
    port: Port,
    link: LaggingLink,
    pub(crate) clients: Clients,
}

impl ApiServer {
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn client(&self, identity: Identity) -> kube::Client {
        self.clients[&identity].clone()
    }

    /// All that etcd tells it comes this late, so its caches are behind the other servers'.
    pub fn set_lag(&self, lag: Duration) {
        self.link.set_lag(lag);
    }

    /// Kills it if it runs, and returns once a new one is ready on the same port.
    pub async fn restart(&self) -> Result<()> {
        self.process.respawn()?;
        self.process.wait_ready(|| check_ready(&self.clients[&Identity::Admin])).await
    }
}

/// What etcd held at one moment.
pub struct Snapshot(PathBuf);

/// What a restore does about the revisions that are lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Revisions {
    /// They are used again.
    Reused,
    /// They are skipped and count as compacted, as with `etcdutl snapshot restore --bump-revision --mark-compacted`.
    Bumped,
}

impl Sandbox {
    pub async fn add_api_server(&self) -> Result<ApiServer> {
        let (port, link, options) =
            (Port::reserve()?, LaggingLink::to(self.etcd_address()?).await?, &self.processes()?.options);
        // The link costs CPU, which a benchmark must not see.
        let etcd = if options.as_in_production { self.etcd_address()? } else { link.address() };
        let api_server = port.address();
        let commands = Commands {
            binaries: &self.binaries,
            folder: self.folder(),
            etcd,
            etcd_peer: etcd,
            api_server,
            thrifty: !options.as_in_production,
        };
        let mut command = commands.api_server();
        command.args(&options.api_server_args);
        let process = Process::spawn(&self.guardian, &self.unique("kube-apiserver"), command)?;
        let client = |identity| Ok((identity, self.client_via(identity, &format!("https://{api_server}"))?));
        let clients: Clients = Arc::new(Identity::ALL.into_iter().map(client).collect::<Result<_>>()?);
        process.wait_ready(|| check_ready(&clients[&Identity::Admin])).await?;
        Ok(ApiServer { process, port, link, clients })
    }

    async fn etcdctl(&self, args: &[&str]) -> Result<Vec<u8>> {
        let mut command = self.command(&self.binaries.etcdctl, Identity::Admin);
        command.env_clear().current_dir(self.folder()).arg(format!("--endpoints=http://{}", self.etcd_address()?));
        let output = command.args(args).output().await?;
        ensure!(output.status.success(), "etcdctl {args:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    /// Calls a method of etcd's JSON gateway, such as `kv/range`, and returns the answer unread.
    pub async fn call_etcd(&self, method: &str, request: Value) -> Result<hyper::body::Incoming> {
        let url = format!("http://{}/v3/{method}", self.etcd_address()?);
        let request = http::Request::post(url).body(Full::<bytes::Bytes>::from(request.to_string()))?;
        let client = hyper_util::client::legacy::Client::builder(hyper_util::rt::TokioExecutor::new()).build_http();
        let response = client.request(request).await?;
        let (status, body) = (response.status(), response.into_body());
        ensure!(status.is_success(), "etcd answered {method} with {status}: {:?}", body.collect().await?.to_bytes());
        Ok(body)
    }

    /// The same, for an answer that ends.
    pub async fn ask_etcd(&self, method: &str, request: Value) -> Result<Value> {
        let answer = self.call_etcd(method, request).await?.collect().await?;
        Ok(serde_json::from_slice(&answer.to_bytes())?)
    }

    pub async fn etcd_revision(&self) -> Result<u64> {
        let answer = self.ask_etcd("kv/range", serde_json::json!({"key": "AA=="})).await?;
        Ok(text(&answer["header"]["revision"]).parse()?)
    }

    pub async fn snapshot_etcd(&self) -> Result<Snapshot> {
        let name = self.unique("snapshot");
        self.etcdctl(&["snapshot", "save", &name]).await.map(|_| Snapshot(self.folder().join(name)))
    }

    /// Leaves all but etcd stopped. Follow it with [`Sandbox::restart_control_plane`].
    pub async fn restore_etcd(
        &self,
        Snapshot(file): Snapshot,
        revisions: Revisions,
        others: &[ApiServer],
    ) -> Result<()> {
        let all = self.processes()?;
        let users = [&all.api_server, &all.controller_manager].into_iter().chain(&all.scheduler);
        users.chain(others.iter().map(|server| &server.process)).try_for_each(Process::kill)?;
        let lost = self.etcd_revision().await?;
        all.etcd.kill()?;
        std::fs::remove_dir_all(self.folder().join("etcd"))?;
        let peer = format!("http://{}", all.ports[2].address());
        let member = [format!("--initial-advertise-peer-urls={peer}"), format!("--initial-cluster=default={peer}")];
        self.etcdctl(&["snapshot", "restore", &file.to_string_lossy(), "--data-dir=etcd", &member[0], &member[1]])
            .await?;
        std::fs::remove_file(file)?;
        all.etcd.respawn()?;
        all.etcd.wait_ready(|| async { self.etcd_revision().await.map(drop) }).await?;
        if revisions == Revisions::Bumped {
            // etcd 3.4 has no flag for it.
            for _ in self.etcd_revision().await?..=lost {
                self.ask_etcd("kv/put", serde_json::json!({"key": "AA=="})).await?;
            }
            self.etcdctl(&["compact", &(lost + 1).to_string()]).await?;
        }
        Ok(())
    }

    pub async fn restart_control_plane(&self, others: &[ApiServer]) -> Result<()> {
        tokio::try_join!(
            self.restart_api_server(),
            futures::future::try_join_all(others.iter().map(ApiServer::restart))
        )?;
        let all = self.processes()?;
        [&all.controller_manager].into_iter().chain(&all.scheduler).try_for_each(Process::respawn)
    }
}
