//! A headless Chromium with one tab, for tests of pages. It can reach loopback only.

mod devtools;
mod keys;
mod site;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::devtools::DevTools;
pub use self::site::Site;
use crate::{Sandbox, eventually};

/// A name that this browser alone resolves, to 127.0.0.1.
pub const OTHER_NAME: &str = "other.test";

/// Dropping it ends Chromium.
pub struct Browser(Mutex<DevTools>);

impl Browser {
    pub async fn start(sandbox: &Sandbox) -> Result<Self> {
        let browser = Self(Mutex::new(DevTools::start(sandbox).await?));
        for domain in ["Page", "Runtime", "Network", "Log"] {
            browser.call(&format!("{domain}.enable"), json!({})).await?;
        }
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true})).await?;
        browser.resize(1440, 900, 1.0).await?;
        Ok(browser)
    }

    async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.0.lock().await.call(method, params).await
    }

    /// Loads a page anew, even if only its fragment differs from the present one's.
    pub async fn open(&self, url: &str) -> Result<()> {
        for url in ["about:blank", url] {
            self.call("Page.navigate", json!({"url": url})).await?;
        }
        self.wait("location.href != 'about:blank' && document.readyState == 'complete'").await
    }

    /// The value of a JavaScript expression, or of the promise that it gives.
    pub async fn eval(&self, expression: &str) -> Result<Value> {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params).await?;
        if let Some(thrown) = answer.get("exceptionDetails") {
            bail!("{expression} threw {}", thrown["exception"]["description"]);
        }
        Ok(answer["result"]["value"].take())
    }

    /// Waits until a JavaScript expression is true.
    pub async fn wait(&self, expression: &str) -> Result<()> {
        eventually(expression, || async {
            let value = self.eval(expression).await?;
            ensure!(value == true, "{value}, on a page that reads {:?}", self.texts("body").await?);
            Ok(())
        })
        .await
    }

    /// What a reader sees in each element that matches, with white space collapsed.
    pub async fn texts(&self, selector: &str) -> Result<Vec<String>> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let script =
            format!(r"{all}.filter(e => e.checkVisibility()).map(e => e.innerText.replace(/\s+/g, ' ').trim())");
        Ok(serde_json::from_value(self.eval(&script).await?)?)
    }

    /// Waits until one element that matches shows all of `parts`.
    pub async fn wait_text(&self, selector: &str, parts: &[&str]) -> Result<()> {
        eventually(&format!("{selector} to show {parts:?}"), || async {
            let texts = self.texts(selector).await?;
            let is_shown = texts.iter().any(|text| parts.iter().all(|part| text.contains(part)));
            ensure!(is_shown, "{texts:?}, on a page that reads {:?}", self.texts("body").await?);
            Ok(())
        })
        .await
    }

    /// Clicks, with the mouse, the first element that matches and shows `text`. A live page can move it between the aim
    /// and the click. Such a click is kept from the page, and made again.
    pub async fn click(&self, selector: &str, text: &str) -> Result<()> {
        let aim = format!(
            "{{ const e = [...document.querySelectorAll({})].find(e => e.innerText.includes({}));
                e.scrollIntoView({{block: 'center'}});
                const box = e.getClientRects()[0];
                window.missed = true;
                addEventListener('click', click => {{
                    window.missed = !e.contains(click.target);
                    if (missed) {{ click.preventDefault(); click.stopPropagation(); }}
                }}, {{capture: true, once: true}});
                [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector),
            json!(text)
        );
        eventually(&format!("a click on {selector} with {text:?}"), || async {
            let point = self.eval(&aim).await?;
            for kind in ["mousePressed", "mouseReleased"] {
                let event = json!({"type": kind, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
                self.call("Input.dispatchMouseEvent", event).await?;
            }
            ensure!(self.eval("window.missed").await? != true, "it had moved");
            Ok(())
        })
        .await
    }

    /// Presses a key: one character, or a name such as `Enter`.
    pub async fn press(&self, key: &str) -> Result<()> {
        for event in keys::stroke(key)? {
            self.call("Input.dispatchKeyEvent", event).await?;
        }
        Ok(())
    }

    pub async fn write(&self, text: &str) -> Result<()> {
        for character in text.chars() {
            self.press(&character.to_string()).await?;
        }
        Ok(())
    }

    pub async fn resize(&self, width: u32, height: u32, scale: f64) -> Result<()> {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": scale, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics).await.map(drop)
    }

    /// Sets the system's colour scheme, `light` or `dark`, and switches animation off.
    pub async fn prefer(&self, scheme: &str) -> Result<()> {
        let features = json!([
            {"name": "prefers-color-scheme", "value": scheme},
            {"name": "prefers-reduced-motion", "value": "reduce"},
        ]);
        self.call("Emulation.setEmulatedMedia", json!({"features": features})).await.map(drop)
    }

    pub async fn screenshot(&self, path: &Path) -> Result<()> {
        let shot = self.call("Page.captureScreenshot", json!({"format": "png"})).await?;
        let png = BASE64_STANDARD.decode(shot["data"].as_str().context("Chromium sent no picture")?)?;
        fs::write(path, png).with_context(|| format!("cannot write {}", path.display()))
    }

    /// The address of every request since the last call.
    pub async fn take_requests(&self) -> Result<Vec<String>> {
        self.eval("0").await?;
        Ok(std::mem::take(&mut self.0.lock().await.requests))
    }

    /// Exceptions, dialogs and breaches of a security policy since the last call.
    pub async fn take_complaints(&self) -> Result<Vec<String>> {
        self.eval("0").await?;
        Ok(std::mem::take(&mut self.0.lock().await.complaints))
    }
}
