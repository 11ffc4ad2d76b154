//! The page's files, which are part of the binary.

macro_rules! files {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_str!(concat!("page", $path)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "/index.html",
    "/logo.svg",
    "/main.js",
    "/lib/dom.js",
    "/lib/feed.js",
    "/lib/keys.js",
    "/lib/place.js",
    "/lib/route.js",
    "/lib/store.js",
    "/lib/theme.js",
    "/lib/words.js",
    "/parts/basics.js",
    "/parts/lists.js",
    "/parts/usage.js",
    "/views/explain.js",
    "/views/overview.js",
    "/views/sharing.js",
    "/views/quota.js",
    "/views/usage.js",
    "/style/frame.css",
    "/style/parts.css",
    "/style/theme.css",
    "/style/usage.css",
];

/// A file's media type and content.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    let path = if path == "/" { "/index.html" } else { path };
    let (_, content) = FILES.iter().find(|(known, _)| *known == path)?;
    let media_type = match path.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Some((media_type, content))
}
