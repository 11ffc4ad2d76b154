//! Metrics, alerts and the Grafana dashboard.

use crate::common::program::VERSION;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;
use tollgate_testkit::{Metrics, PodBuilder, eventually};

use crate::fixtures::Plain;

const ALERTS: &str = include_str!("../../../../monitoring/alerts.yaml");
const GRAFANA: &str = include_str!("../../../../monitoring/grafana.json");
const MANUAL: &str = include_str!("../../../../docs/metrics.md");

/// The names of our metrics in `text`, without the endings that counters and histograms add.
fn names_in(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names = words.filter(|word| word.starts_with("tollgate_") || word.starts_with("kube_application"));
    names.map(|name| name.trim_end_matches("_total").trim_end_matches("_bucket")).collect()
}

pub async fn every_figure_is_served(Plain { sandbox, tollgate, .. }: &Plain) -> Result<()> {
    let team = sandbox.team("metrics", 1).await?;
    let (namespace, shared) = (&team.namespaces[0], team.quota(&[("memory", "1Gi")]).await?);
    let own = namespace.quota("own", &[("cpu", "1500m")]).await?;
    let loose = sandbox.namespace("loose", &[]).await?;
    loose.quota("loose", &[("pods", "1")]).await?.wait_condition("Enforced", "False").await?;
    shared.wait_status().await?;
    own.wait_status().await?;
    for name in ["runs", "waits", "waits-longer"] {
        namespace.create(PodBuilder::named(name).cpu("1").memory("256Mi")).await?;
    }
    namespace.wait_held("waits-longer").await?;
    own.set_hard(&[("cpu", "2500m")]).await?;
    namespace.wait_released("waits").await?;

    let here = ("namespace", namespace.name());
    let expected: [(_, &[_], _); _] = [
        ("kube_application_aware_resourcequota", &[here, ("resource", "cpu"), ("type", "hard"), ("unit", "core")], 2.5),
        ("kube_application_aware_resourcequota", &[here, ("resourcequota", "own"), ("type", "used")], 2.0),
        (
            "tollgate_cluster_quota",
            &[("resourcequota", shared.name()), ("type", "used"), ("unit", "bytes")],
            536870912.0,
        ),
        ("tollgate_quota_queue_length", &[here], 1.0),
        ("tollgate_quota_defeated", &[("resourcequota", "loose"), ("reason", "NamespaceNotGated")], 1.0),
        ("tollgate_leader", &[], 1.0),
        ("tollgate_build_info", &[("version", VERSION)], 1.0),
    ];
    let metrics: Metrics = eventually("the figures", || async {
        let metrics = tollgate.metrics().await?;
        for (name, labels, value) in expected {
            ensure!(metrics.get(name, labels) == Some(value), "{name} {labels:?} is {:?}", metrics.get(name, labels));
        }
        ensure!(metrics.sum("tollgate_wait_seconds_count", &[]) >= 1.0, "no wait has been observed");
        Ok(metrics)
    })
    .await?;
    for name in ["tollgate_waiting_pods", "tollgate_oldest_waiting_pod_seconds"] {
        assert!(metrics.sum(name, &[("reason", "QuotaExceeded")]) > 0.0, "{name}");
    }
    assert!(metrics.get("tollgate_watch_age_seconds", &[("resource", "pods")]).is_some());
    for (certificate, hours) in [("server", 24.0), ("ca", 48.0)] {
        let expires = metrics.sum("tollgate_certificate_expiry_timestamp_seconds", &[("certificate", certificate)]);
        assert_eq!(((expires - jiff::Timestamp::now().as_second() as f64) / 3600.0).round(), hours);
    }

    let created = ["", "_seconds"].map(|unit| format!("kube_application_aware_resourcequota_creation_timestamp{unit}"));
    assert!(metrics.get(&created[0], &[here]).is_some_and(|time| Some(time) == metrics.get(&created[1], &[here])));

    // Alerts, panels and the manual speak of metrics that exist. A family with no sample yet is not served.
    let declared = metrics.text.lines().filter(|line| line.starts_with("# TYPE")).collect::<Vec<_>>().join("\n");
    let (served, documented) = (names_in(&declared), names_in(MANUAL));
    assert_eq!(served.difference(&documented).collect::<Vec<_>>(), [] as [&&str; 0], "undocumented");
    let unused_here = [
        "tollgate_quota_waived",
        "tollgate_quota_kept",
        "tollgate_shared_quota",
        "tollgate_grant_end_timestamp_seconds",
        "tollgate_grant_excess",
        "tollgate_evictions",
        "tollgate_quota_unschedulable_seconds",
        "tollgate_quota_would_hold",
        "tollgate_renderings",
        "tollgate_retries",
    ];
    for name in [ALERTS, GRAFANA, MANUAL].into_iter().flat_map(names_in) {
        assert!(served.contains(name) || unused_here.contains(&name), "{name} is not served");
    }
    Ok(())
}

pub fn add(plans: &mut crate::Plans) {
    plans.plain.shared(tollgate_testkit::tests![every_figure_is_served]);
}
