//! Parsers for values that several commands take.

use std::net::SocketAddr;

pub fn namespace(text: &str) -> Result<String, &'static str> {
    let valid = tollgate_core::selector::is_namespace(text);
    valid.then(|| text.into()).ok_or("a namespace has up to 63 lower-case letters, digits and inner dashes")
}

pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let full = match text.split_once(':') {
        Some(("", port)) if !port.contains(':') => format!("0.0.0.0:{port}"),
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        _ => text.into(),
    };
    full.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:8443")
}
