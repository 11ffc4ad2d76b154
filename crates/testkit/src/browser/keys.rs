//! The events of a key press.

use anyhow::{Result, bail};
use serde_json::{Value, json};

/// Down, then up. Chromium acts on a key that types nothing only if it has its Windows code.
pub(super) fn stroke(key: &str) -> Result<[Value; 2]> {
    let (code, text) = match key {
        "Tab" => (9, ""),
        "Enter" => (13, "\r"),
        "Escape" => (27, ""),
        "ArrowUp" => (38, ""),
        "ArrowDown" => (40, ""),
        _ if key.chars().count() == 1 => (0, key),
        _ => bail!("the key {key:?} is not known"),
    };
    Ok([
        json!({"type": "keyDown", "key": key, "windowsVirtualKeyCode": code, "text": text}),
        json!({"type": "keyUp", "key": key, "windowsVirtualKeyCode": code}),
    ])
}
