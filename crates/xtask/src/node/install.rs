//! Installing by the manual's very lines, and what removal leaves.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tollgate_testkit::{Daemon, Kind, PATIENCE, eventually, holds_for, wait_for};

use super::site::{CONTROLLER, REGISTRY, Site, condition, wait_phase};

/// The lines of a page's shell examples, from the one that starts with `first` to the next that is `last`.
fn lines(page: &str, first: &str, last: &str) -> Result<String> {
    let page = std::fs::read_to_string(format!("{}/{page}", crate::ROOT))?;
    let examples: String = page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    let from = &examples[examples.find(first).with_context(|| format!("no example has {first:?}"))?..];
    Ok(from[..from.find(last).with_context(|| format!("no example has {last:?}"))? + last.len()]
        .replace("REGISTRY", REGISTRY))
}

/// For the demo.
pub async fn install(site: &Site) -> Result<String> {
    let lines = lines("README.md", "tollgate manifests", "Available --timeout=5m")?;
    site.shell(&lines).await.map(|_| lines)
}

pub async fn the_readme_installs_it_though_kube_proxy_lags(site: &Site) -> Result<String> {
    // The operator needs the rule for the API server's own Service.
    eventually("kube-proxy to have begun, for which the kernel needs nftables with NAT and xt_* matches", || {
        site.shell("kubectl --server https://10.96.0.1 get --raw /version")
    })
    .await?;
    site.node.kill(Daemon::Proxy)?;
    let lag = async {
        wait_for("the webhooks to be registered", 2 * PATIENCE, || async {
            site.objects(Kind::VALIDATING_WEBHOOKS).get("aaq-validator").await
        })
        .await?;
        holds_for("it is not Available", Duration::from_secs(8), || async {
            let aaq = site.aaq().await?;
            ensure!(condition(&aaq, "Available")["status"] != "True", "{}", aaq["status"]);
            Ok(())
        })
        .await?;
        site.node.run(Daemon::Proxy)
    };
    let readme = lines("README.md", "tollgate manifests", "\nEOF\n")?;
    tokio::try_join!(site.shell(&readme), lag)?;
    site.shell("kubectl -n team wait arq/team --for=condition=Enforced").await?;
    site.wait_whole(&[]).await.map(|()| String::new())
}

pub async fn helm_installs_it(site: &Site) -> Result<String> {
    site.shell(&lines("docs/install.md", "helm install", "/tollgate\n")?).await?;
    site.wait_whole(&[]).await?;
    let team = site.full_team().await?;
    team.delete_pod("running").await?;
    wait_phase(&team, "waiting", "Running").await.map(|_| String::new())
}

/// Every object outside the tenants' namespaces that is not Kubernetes' own, apart from events.
async fn remains(site: &Site) -> Result<BTreeSet<String>> {
    let list = |scope: &str| {
        format!(
            "kubectl get -n aaq -o name \"$(kubectl api-resources --verbs=list --namespaced={scope} -o name | grep -v '^events' | paste -sd,)\""
        )
    };
    let (inside, outside) = (site.shell(&list("true")).await?, site.shell(&list("false")).await?);
    let is_ours = |name: &&str| ["aaq", "tollgate", "gating"].iter().any(|word| name.contains(word));
    // The API server makes an APIService for each group of CRDs, and the sandbox has a role for a stand-alone Tollgate.
    let outside =
        outside.lines().filter(is_ours).filter(|name| !name.starts_with("apiservice") && !name.contains("/sandbox:"));
    let inside = inside.lines().filter(|name| !["serviceaccount/default", "configmap/kube-root-ca.crt"].contains(name));
    Ok(inside.chain(outside).map(String::from).collect())
}

async fn check_removal(site: &Site, command: &str) -> Result<()> {
    let team = site.full_team().await?;
    ensure!(remains(site).await?.contains(&format!("deployment.apps/{CONTROLLER}")), "the listing is blind");
    site.shell(command).await?;
    wait_phase(&team, "waiting", "Running").await?;
    let is_named_in_the_manual = |name: &String| {
        ["customresourcedefinition", "usagerecord."].iter().any(|kind| name.starts_with(kind))
            || ["namespace/aaq", "secret/tollgate-keys"].contains(&name.as_str())
    };
    wait_for("all else to go", 2 * PATIENCE, || async {
        let left: Vec<_> = remains(site).await?.into_iter().filter(|name| !is_named_in_the_manual(name)).collect();
        ensure!(left.is_empty(), "{left:?}");
        Ok(())
    })
    .await
}

pub async fn the_command_removes_it(site: &Site) -> Result<String> {
    check_removal(site, "tollgate uninstall --yes").await?;
    site.shell("tollgate uninstall --yes --delete-quotas; kubectl wait namespace/aaq --for=delete --timeout=2m")
        .await?;
    let left = remains(site).await?;
    ensure!(left.is_empty(), "{left:?} is left");
    Ok(String::new())
}

pub async fn helms_hook_removes_it(site: &Site) -> Result<String> {
    check_removal(site, "helm uninstall tollgate --namespace aaq").await.map(|()| String::new())
}
