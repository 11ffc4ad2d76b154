//! Chromium's DevTools protocol over a pair of pipes: JSON messages, each ended by a zero byte.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use super::OTHER_NAME;
use crate::Sandbox;

/// Chromium wants its pipes as descriptors 3 and 4, which only a shell can arrange without `unsafe`.
const REDIRECT: &str = r#"exec "$@" 3<&0 4>&1 </dev/null >&2"#;
const FLAGS: [&str; 11] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    "--no-first-run",
    "--no-proxy-server",
];
/// Generous, since the first answer waits for Chromium to start.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct DevTools {
    _chromium: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// Kept here, so that a call that is given up loses no part of a message.
    partial: Vec<u8>,
    serial: u64,
    session: Option<Value>,
    pub requests: Vec<String>,
    pub complaints: Vec<String>,
}

impl DevTools {
    /// Starts Chromium, and attaches to a new tab.
    pub async fn start(sandbox: &Sandbox) -> Result<Self> {
        let program = tokio::task::spawn_blocking(|| crate::tool("chromium")).await??;
        let home = sandbox.folder().join(sandbox.unique("chromium"));
        let log = home.with_extension("log");
        fs::create_dir(&home)?;
        let mut command = Command::new("sh");
        command
            .args(["-c", REDIRECT, "chromium"])
            .arg(program)
            .args(FLAGS)
            .arg(format!("--user-data-dir={}", home.display()))
            .arg(format!("--host-resolver-rules=MAP {OTHER_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
            // It does not start as root otherwise.
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .envs(["TMPDIR", "XDG_CONFIG_HOME"].map(|name| (name, &home)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(&log)?)
            .kill_on_drop(true);
        sandbox.guardian.adopt(command.as_std_mut());
        let mut chromium = command.spawn().context("cannot run Chromium")?;
        let mut tools = Self {
            input: chromium.stdin.take().context("Chromium has no input")?,
            output: BufReader::new(chromium.stdout.take().context("Chromium has no output")?),
            _chromium: chromium,
            partial: Vec::new(),
            serial: 0,
            session: None,
            requests: Vec::new(),
            complaints: Vec::new(),
        };
        let tab = tools.call("Target.createTarget", json!({"url": "about:blank"})).await;
        let tab = tab.with_context(|| format!("Chromium said: {}", fs::read_to_string(&log).unwrap_or_default()))?;
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        tools.session = Some(tools.call("Target.attachToTarget", attach).await?["sessionId"].take());
        Ok(tools)
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.send(method, params).await?;
        loop {
            let message = tokio::time::timeout(TIMEOUT, self.receive()).await;
            let mut message = message.with_context(|| format!("Chromium did not answer {method}"))??;
            if message["id"] == id {
                ensure!(message["error"].is_null(), "Chromium refused {method}: {}", message["error"]);
                return Ok(message["result"].take());
            }
            self.note(&message).await?;
        }
    }

    async fn send(&mut self, method: &str, params: Value) -> Result<u64> {
        self.serial += 1;
        let mut message = json!({"id": self.serial, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        self.input.write_all(format!("{message}\0").as_bytes()).await.context("Chromium has ended")?;
        Ok(self.serial)
    }

    async fn receive(&mut self) -> Result<Value> {
        self.output.read_until(0, &mut self.partial).await?;
        ensure!(self.partial.pop() == Some(0), "Chromium has ended");
        Ok(serde_json::from_slice(&std::mem::take(&mut self.partial))?)
    }

    async fn note(&mut self, event: &Value) -> Result<()> {
        let params = &event["params"];
        match event["method"].as_str().unwrap_or_default() {
            "Network.requestWillBeSent" => self.requests.extend(params["request"]["url"].as_str().map(String::from)),
            "Runtime.exceptionThrown" => self.complaints.push(params["exceptionDetails"].to_string()),
            // The network's entries are answers such as 404, which a page may well handle.
            "Log.entryAdded" if params["entry"]["level"] == "error" && params["entry"]["source"] != "network" => {
                self.complaints.push(params["entry"]["text"].to_string());
            }
            "Page.javascriptDialogOpening" => {
                self.complaints.push(format!("a dialog opened: {}", params["message"]));
                self.send("Page.handleJavaScriptDialog", json!({"accept": false})).await?;
            }
            _ => {}
        }
        Ok(())
    }
}
