//! What the `AAQ` and `TollgateConfig` resources say, checked and with defaults filled in.

mod pods;
mod tls;
mod trusted;

pub use tls::Tls;
pub use trusted::{Trusted, bound_users};

use super::meta::{Head, Meta};
use super::{WithSpec, selector};
use crate::crd::aaq::{AaqSpec, AaqStatus, CertLife, ConfigName};
use crate::crd::config::TollgateConfigSpec;
use crate::crd::config::{Queue, Reclaim};
use crate::names::NAME_LABEL;
use crate::names::{GATING_LABEL, annotation, cdi, kubevirt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use std::time::Duration;
use tollgate_core::error::FieldError;
use tollgate_core::settings::Queueing;
use tollgate_core::settings::{Mode, Settings, Suspension};
use tollgate_core::volumes::settings::Policy;
use tollgate_core::{Amount, Name};

const HOUR: Duration = Duration::from_secs(3600);
const SHORTEST_LIFE: Duration = Duration::from_secs(10);
const LONGEST_LIFE: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetime {
    pub duration: Duration,
    pub renew_before: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetimes {
    pub ca: Lifetime,
    pub leaf: Lifetime,
}

impl Lifetimes {
    /// Seconds for a new CA to reach every API server and replica: a tenth of the time that renewal has.
    pub fn settling_time(self) -> i64 {
        (self.ca.renew_before.min(self.leaf.renew_before).as_secs() as i64 / 10).clamp(2, 300)
    }
}

impl Default for Lifetimes {
    fn default() -> Self {
        let halfway = |hours: u32| Lifetime { duration: HOUR * hours, renew_before: HOUR * hours / 2 };
        Self { ca: halfway(48), leaf: halfway(24) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Installation {
    pub engine: Settings,
    /// As the webhook configuration must carry it.
    pub selector: LabelSelector,
    pub default_selector: bool,
    /// The selector matches a namespace that nobody has labelled.
    pub gates_unlabelled: bool,
    pub lifetimes: Lifetimes,
    /// The engine's `exempt`, without those that are only suspended.
    pub never_gated: Vec<Name>,
    pub suspension: Suspension,
    /// Tollgate is being removed, so nothing may be repaired.
    pub uninstalling: bool,
    /// `None` leaves it to the cluster's profile.
    pub tls: Option<Tls>,
    /// The names of the sidecar calculators' containers.
    pub sidecars: Vec<Name>,
}

impl Installation {
    pub fn read(spec: &AaqSpec, own_namespace: &str) -> Result<Self, FieldError> {
        let selector = spec.namespace_selector.clone().unwrap_or_else(|| {
            let labelled =
                LabelSelectorRequirement { key: GATING_LABEL.into(), operator: "Exists".into(), values: None };
            LabelSelector { match_expressions: Some(vec![labelled]), match_labels: None }
        });
        let configuration = spec.configuration.clone().unwrap_or_default();
        pods::check_placement(spec)?;
        let sidecars = pods::sidecar_names(configuration.sidecar_evaluators.as_deref().unwrap_or_default())?;
        let tls = spec.tls_security_profile.as_ref().map(Tls::read).transpose()?;
        let mode = match configuration.vmi_calculator_configuration.unwrap_or_default().config_name {
            ConfigName::DedicatedVirtualResources => Mode::DedicatedVirtualResources,
            ConfigName::VirtualResources => Mode::VirtualResources,
            ConfigName::VmiPodUsage => Mode::VmiPodUsage,
            ConfigName::GuestEffectiveResources => Mode::GuestEffectiveResources,
            ConfigName::IgnoreVmiCalculator => Mode::IgnoreVmiCalculator,
        };
        let gating = selector::read(&selector, "spec.namespaceSelector")?;
        let gates_unlabelled = gating.matches(&[(NAME_LABEL.into(), Name::default())].into_iter().collect());
        let engine = Settings {
            mode,
            assumed_gated: Default::default(),
            gating: Some(gating),
            exempt: vec![Name::new_static("kube-system"), own_namespace.into()],
            cluster_quotas: configuration.allow_application_aware_cluster_resource_quota == Some(true),
        };
        let (written, default) = (spec.cert_config.clone().unwrap_or_default(), Lifetimes::default());
        let lifetimes = Lifetimes {
            ca: lifetime(written.ca.unwrap_or_default(), default.ca, "spec.certConfig.ca")?,
            leaf: lifetime(written.server.unwrap_or_default(), default.leaf, "spec.certConfig.server")?,
        };
        let default_selector = spec.namespace_selector.is_none();
        Ok(Self {
            never_gated: engine.exempt.clone(),
            engine,
            selector,
            default_selector,
            gates_unlabelled,
            lifetimes,
            suspension: Suspension::default(),
            uninstalling: false,
            tls,
            sidecars,
        })
    }

    /// With what the `AAQ`'s annotations say. A namespace in which enforcement is suspended counts as not gated.
    pub fn annotated(mut self, aaq: &Meta) -> Self {
        self.suspension = Suspension::read(aaq.annotation(annotation::SUSPENDED));
        self.uninstalling = aaq.annotation(annotation::UNINSTALLING).is_some();
        match &self.suspension {
            Suspension::Everywhere => self.engine.gating = None,
            Suspension::In(namespaces) => self.engine.exempt.extend(namespaces.iter().cloned()),
        }
        self
    }
}

/// A stored `AAQ`. Its annotations hold even if its spec is invalid.
#[derive(Clone, Debug)]
pub struct AaqView {
    pub meta: Meta,
    /// What the spec alone says.
    pub spec: Result<Installation, FieldError>,
    pub status: AaqStatus,
}

impl AaqView {
    pub fn read(json: &str, own_namespace: &str) -> Result<Self, FieldError> {
        #[derive(serde::Deserialize)]
        struct WithStatus {
            status: Option<AaqStatus>,
        }
        Ok(Self {
            meta: super::decode::<Head>(json)?.metadata,
            spec: super::decode::<WithSpec<_>>(json).and_then(|aaq| Installation::read(&aaq.spec, own_namespace)),
            status: super::decode::<WithStatus>(json).ok().and_then(|aaq| aaq.status).unwrap_or_default(),
        })
    }
}

fn lifetime(written: CertLife, default: Lifetime, path: &str) -> Result<Lifetime, FieldError> {
    let read = |text: Option<String>, field: &str| {
        let wrong = || FieldError::new(format!("{path}.{field}"), "must be a duration such as 24h or 1h30m");
        text.map(|text| go_duration(&text).ok_or_else(wrong)).transpose()
    };
    let duration = read(written.duration, "duration")?.unwrap_or(default.duration);
    let renew_before = read(written.renew_before, "renewBefore")?.unwrap_or(default.renew_before.min(duration / 2));
    if !(SHORTEST_LIFE..=LONGEST_LIFE).contains(&duration) {
        Err(FieldError::new(format!("{path}.duration"), "must be between 10s and 100 years"))
    } else if renew_before.is_zero() || renew_before > duration {
        Err(FieldError::new(format!("{path}.renewBefore"), "must be more than zero and at most the duration"))
    } else {
        Ok(Lifetime { duration, renew_before })
    }
}

/// A duration as Go writes it, to the millisecond.
fn go_duration(text: &str) -> Option<Duration> {
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut nanos) = (text, Amount::ZERO);
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_number).unwrap_or(tail.len()));
        let per_unit = match unit {
            "ns" => 1,
            "us" | "µs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        nanos += number.parse::<Amount>().ok()?.times(per_unit);
        if tail.is_empty() {
            return Some(Duration::from_millis(nanos.ceil().unsigned_abs() / 1_000_000));
        }
        rest = tail;
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config {
    pub trusted_kubevirt: Trusted,
    pub trusted_cdi: Trusted,
    pub policy: Policy,
    pub queueing: Queueing,
    /// For how many months usage records are kept. With none, usage is not recorded.
    pub keep_months: u8,
}

fn queueing(queue: Queue, reclaim: Reclaim) -> Result<Queueing, FieldError> {
    let duration = |field: &str, text: Option<String>, default: Duration, least: u64| {
        let wrong = || FieldError::new(field, format!("must be a duration from {least}s to 24h, such as 90s or 2m"));
        let is_allowed = |time: &Duration| (Duration::from_secs(least)..=HOUR * 24).contains(time);
        text.map_or(Ok(default), |text| go_duration(&text).filter(is_allowed).ok_or_else(wrong))
    };
    let default = Queueing::default();
    Ok(Queueing {
        keep_room_for: duration("spec.queue.keepRoomFor", queue.keep_room_for, default.keep_room_for, 0)?,
        priority_classes: queue.priority_classes.map(|names| names.into_iter().map(Name::from).collect()),
        minimum_run: duration("spec.reclaim.minimumRun", reclaim.minimum_run, default.minimum_run, 0)?,
        patience: duration("spec.reclaim.patience", reclaim.patience, default.patience, 1)?,
    })
}

impl Config {
    /// What holds when there is no `TollgateConfig`.
    pub fn default_for(own_namespace: &str) -> Self {
        Self::read(&TollgateConfigSpec::default(), own_namespace).unwrap_or_default()
    }

    pub fn read(spec: &TollgateConfigSpec, own_namespace: &str) -> Result<Self, FieldError> {
        let trusted = spec.trusted.clone().unwrap_or_default();
        let months = spec.usage.as_ref().and_then(|usage| usage.keep_months).unwrap_or(13);
        let months = u8::try_from(months).ok().filter(|months| *months <= 120);
        Ok(Self {
            keep_months: months.ok_or_else(|| FieldError::new("spec.usage.keepMonths", "must be from 0 to 120"))?,
            trusted_kubevirt: Trusted::read(trusted.kubevirt, "kubevirt", kubevirt::ACCOUNT, own_namespace)?,
            trusted_cdi: Trusted::read(trusted.cdi, "cdi", cdi::ACCOUNT, own_namespace)?,
            policy: super::policy::read(spec)?,
            queueing: queueing(spec.queue.clone().unwrap_or_default(), spec.reclaim.clone().unwrap_or_default())?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_go_durations() {
        assert_eq!(go_duration("48h0m0s"), Some(HOUR * 48));
        assert_eq!(go_duration("1.5h250ms"), Some(Duration::from_millis(5_400_250)));
        for text in ["", "5", "h", "-1h", "1d", "1h 2m"] {
            assert_eq!(go_duration(text), None, "{text}");
        }
    }
}
