//! The programs that some tests need, beside the control plane.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::apt::Package;
use super::releases::{Archive, platform};
use super::{apt, cache_folder, conda, lock, on_path, progress};

/// One way to get a program.
enum Recipe {
    Conda(&'static str),
    Debian(Package),
    Release(fn() -> Archive),
}

struct Tool {
    /// Its name, then others under which it may be on `PATH`.
    names: &'static [&'static str],
    /// Tried in order.
    recipes: &'static [Recipe],
}

const fn debian(name: &'static str, program: &'static str, with_dependencies: bool) -> Recipe {
    Recipe::Debian(Package { name, program, with_dependencies })
}

const TOOLS: [Tool; 6] = [
    Tool { names: &["biome"], recipes: &[Recipe::Conda("biome=2.4")] },
    Tool { names: &["helm"], recipes: &[Recipe::Conda("kubernetes-helm"), Recipe::Release(helm)] },
    Tool {
        names: &["promtool"],
        // Newer distributions have split it from the server.
        recipes: &[
            debian("prometheus", "usr/bin/promtool", false),
            debian("promtool", "usr/bin/promtool", false),
            Recipe::Release(promtool),
        ],
    },
    Tool { names: &["skopeo"], recipes: &[Recipe::Conda("skopeo"), debian("skopeo", "usr/bin/skopeo", true)] },
    Tool { names: &["umoci"], recipes: &[debian("umoci", "usr/bin/umoci", false)] },
    Tool {
        names: &["chromium", "chromium-browser", "google-chrome"],
        recipes: &[debian("chromium", "usr/lib/chromium/chromium", true)],
    },
];

/// The path of `biome`, `helm`, `promtool`, `skopeo`, `umoci` or `chromium`.
///
/// It looks on `PATH` and in the cache, and then installs the program, which blocks for as long as that takes.
pub fn tool(name: &str) -> Result<PathBuf> {
    let tool = TOOLS.iter().find(|tool| tool.names[0] == name).with_context(|| format!("{name} is no known tool"))?;
    let find_on_path = || tool.names.iter().copied().find_map(on_path);
    if let Some(path) = find_on_path() {
        return Ok(path);
    }
    let cache = cache_folder()?;
    let prefix = cache.join(name);
    let (program, marker) = (prefix.join("bin").join(name), prefix.join(".complete"));
    let find = || find_on_path().or_else(|| (marker.exists() && program.is_file()).then(|| program.clone()));
    if let Some(path) = find() {
        return Ok(path);
    }

    let lock = lock(&cache).with_context(|| format!("cannot write to {}: set TOLLGATE_CACHE", cache.display()))?;
    if let Some(path) = find() {
        return Ok(path);
    }
    progress(&format!("Installing {name} (once)"));
    let mut failures = String::new();
    for recipe in tool.recipes {
        if prefix.exists() {
            fs::remove_dir_all(&prefix).context("cannot remove an unfinished install")?;
        }
        match recipe.follow(name, &prefix, &lock) {
            Ok(()) => {
                File::create(&marker)?;
                return find().with_context(|| format!("the install brought no {name}: put it on PATH"));
            }
            Err(error) => failures += &format!("\n  {error:#}"),
        }
    }
    bail!("this test needs {name}: install it, and put it on PATH. It could not be fetched:{failures}")
}

impl Recipe {
    fn follow(&self, name: &str, prefix: &Path, lock: &File) -> Result<()> {
        let bin = prefix.join("bin");
        let program = || fs::create_dir_all(&bin).map(|()| bin.join(name));
        match self {
            Self::Conda(package) => {
                let client = conda::find().context("there is no micromamba, mamba or conda")?;
                conda::install(&client, prefix, &[package], lock)
            }
            Self::Debian(package) => apt::unpack(package, prefix, &program()?),
            Self::Release(archive) => archive().extract(&program()?),
        }
    }
}

fn helm() -> Archive {
    let (os, arch) = platform();
    let name = format!("helm-v4.2.0-{os}-{arch}.tar.gz");
    let (sums, member) = (format!("{name}.sha256sum"), format!("{os}-{arch}/helm"));
    Archive { folder: "https://get.helm.sh".into(), name, sums, member }
}

fn promtool() -> Archive {
    const VERSION: &str = "2.53.0";
    let (os, arch) = platform();
    let stem = format!("prometheus-{VERSION}.{os}-{arch}");
    Archive {
        folder: format!("https://github.com/prometheus/prometheus/releases/download/v{VERSION}"),
        name: format!("{stem}.tar.gz"),
        sums: "sha256sums.txt".into(),
        member: format!("{stem}/promtool"),
    }
}
