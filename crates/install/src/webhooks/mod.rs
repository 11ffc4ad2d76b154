//! The webhook configurations. Each rule is a decision about safety, so they are written out.

mod conditions;
mod hook;

use crate::objects;
use crate::shapes::{self, test};
use anyhow::{Context, Result};
use hook::{Hook, all_of, as_stored, rule, rule_for_followed};
use k8s_openapi::ByteString;
use k8s_openapi::api::admissionregistration::v1::{RuleWithOperations, ServiceReference, WebhookClientConfig};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelectorRequirement, ObjectMeta};
use serde_json::json;
use std::collections::BTreeSet;
use std::slice::from_ref;
use tollgate_api::kind::Kind;
use tollgate_api::names::{self, NAME_LABEL, cdi, kubevirt};
use tollgate_api::webhooks::configuration::LABELLED;
use tollgate_api::webhooks::configuration::{COUNTED, Configuration, NAMED, WantedWebhooks, WebhookInputs};
use tollgate_api::webhooks::named::Selection;
use tollgate_api::webhooks::route::Route;
use tollgate_core::ids::ObjectRef;
use tollgate_core::volumes::settings::Protection;
use tollgate_core::{Name, Uid};
use tollgate_kube::apply::Drift;
use tollgate_kube::{ApiError, Cluster};

/// Where the API server finds the webhooks.
#[derive(Clone, Copy)]
pub enum Endpoint<'a> {
    Url(&'a http::Uri),
    /// Our Service, in this namespace.
    Service(&'a str),
}

impl Endpoint<'_> {
    fn client_config(self, path: String, bundle: &str) -> WebhookClientConfig {
        let (url, service) = match self {
            Self::Url(url) => (Some(format!("{}{path}", url.to_string().trim_end_matches('/'))), None),
            Self::Service(namespace) => {
                let (namespace, name) = (namespace.into(), names::SERVICE.into());
                (None, Some(ServiceReference { namespace, name, port: Some(443), path: Some(path) }))
            }
        };
        WebhookClientConfig { url, service, ca_bundle: Some(ByteString(bundle.into())) }
    }
}

/// Writes one configuration over `live`, if they differ. Should `live` be out of date, a watch is about to say so.
pub async fn register(cluster: &Cluster, wanted: &WantedWebhooks, live: Option<&Configuration>) -> Result<()> {
    let WantedWebhooks { kind, name, webhooks } = wanted;
    let written = match live {
        _ if wanted.is_met(live) => Ok(()),
        Some(live) if webhooks.is_empty() => {
            let uid = Uid::parse(live.metadata.uid.as_deref().unwrap_or_default());
            cluster.delete(*kind, &ObjectRef { name: (*name).into(), uid, ..ObjectRef::default() }).await
        }
        live => {
            let metadata =
                ObjectMeta { labels: shapes::map(&[(names::MANAGED_LABEL, "true")]), ..shapes::named("", name) };
            objects::apply(
                cluster,
                *kind,
                &Configuration { metadata, webhooks: webhooks.clone() },
                live.map(|live| json!(live)),
                Drift::Certain,
            )
            .await
        }
    };
    written.or_else(ApiError::unless_outdated).with_context(|| format!("cannot register {name}"))
}

pub fn wanted(endpoint: Endpoint<'_>, inputs: WebhookInputs<'_>) -> [WantedWebhooks; 3] {
    let WebhookInputs { user, installation, config, keys, bundle, selection: Selection { named, reviewed } } = inputs;
    let hook = |route: Route, rules: &[RuleWithOperations]| {
        Hook::new(route, endpoint.client_config(route.path(keys), bundle), rules)
    };

    // A selector costs the API server far less than a match condition, and these webhooks see every pod.
    let (written, exempt) = (as_stored(installation.selector.clone()), &installation.engine.exempt);
    let excluding = |names: Vec<&Name>| {
        let mut selector = written.clone();
        selector.match_expressions.get_or_insert_default().push(test(NAME_LABEL, "NotIn", names));
        selector
    };
    let gated = excluding(exempt.iter().collect());
    // Exactly one webhook of each set sees an object: that for gated namespaces, for listed ones, or for labelled ones.
    let set = |names: &BTreeSet<Name>, prefix: &str, label: &str, hook: Hook| {
        let named: Vec<&Name> = names.iter().filter(|name| !exempt.contains(name)).collect();
        let by_name = all_of(&[test(NAME_LABEL, "In", &named)]);
        let by_name = (!named.is_empty()).then(|| hook.clone().within(&by_name).prefixed(prefix));
        let (others, has) = (exempt.iter().chain(named).collect::<Vec<_>>(), |operator| test(label, operator, [""; 0]));
        let by_label = as_stored(all_of(&[has("Exists"), test(NAME_LABEL, "NotIn", &others)]));
        let mut by_gating = excluding(others);
        by_gating.match_expressions.get_or_insert_default().push(has("DoesNotExist"));
        let by_label = hook.clone().within(&by_label).prefixed(LABELLED);
        [hook.within(&as_stored(by_gating))].into_iter().chain(by_name).chain([by_label])
    };
    let [counts_claims, counts_pods] = names::COUNTING_LABELS;
    let (not_ours, write) = (conditions::not_from(user), |kind| rule(kind, &["CREATE", "UPDATE"], &[]));
    let new_pod = [rule(Kind::POD, &["CREATE"], &[])];
    let pods = |route| set(&named.pods, COUNTED, counts_pods, hook(route, &new_pod));
    let claims = |route| {
        set(
            &named.claims,
            NAMED,
            counts_claims,
            hook(route, &[write(Kind::CLAIM)]).when(&[conditions::claim_price_changes()]),
        )
    };
    let growth =
        |route| hook(route, &[rule(Kind::VMI, &["UPDATE"], &[])]).within(&gated).when(&[conditions::vmi_grows()]);
    let (followed, exempted) =
        (Vec::from_iter(reviewed.iter().map(rule_for_followed)), conditions::not_a_namespaces_own());
    let takes_room = [not_ours.clone(), exempted, conditions::object_may_grow()];
    let objects = |route| (!followed.is_empty()).then(|| hook(route, &followed).within(&gated).when(&takes_room));

    // AAQ's users read the selector off the first webhook, so that one carries it unchanged. It matches no pod.
    let nothing = ["Exists", "DoesNotExist"].map(|operator| test(kubevirt::ROLE_LABEL, operator, [""; 0]));
    let mut mutators = vec![hook(Route::Gate, &new_pod).within(&written).labelled(&nothing).once()];
    mutators.extend(pods(Route::Admit).map(Hook::reinvoked));
    mutators.extend([
        (hook(Route::Announce, &[rule(Kind::POD, &["UPDATE"], &["resize"])]).within(&gated))
            .when(&[not_ours.clone(), conditions::pod_may_cost_more()])
            .reinvoked(),
        growth(Route::VmiAnnounce).reinvoked(),
        hook(Route::Job, &[rule(Kind::JOB, &["CREATE"], &[])])
            .within(&gated)
            .when(&[conditions::is_recovery()])
            .reinvoked(),
    ]);
    mutators.extend(claims(Route::ClaimAnnounce).chain(objects(Route::ObjectAnnounce)).map(Hook::reinvoked));

    let own_kinds = [Kind::QUOTA, Kind::CLUSTER_QUOTA, Kind::AAQ, Kind::CONFIG].map(write);
    let changed_settings = [conditions::spec_changes(), conditions::not_starting(user)];
    mutators.push(
        hook(Route::Quantities, &[&own_kinds[..], &[Kind::SHARED_QUOTA, Kind::GRANT].map(write)].concat())
            .when(&[&changed_settings[..], &[conditions::not_the_probe()]].concat())
            .once(),
    );
    mutators.push(hook(Route::Ancestry, &[write(Kind::SHARED_QUOTA)]).when(&[conditions::quota_changes()]).reinvoked());

    let mut validators: Vec<Hook> = pods(Route::Reserve).collect();
    // A selector that namespaces must opt out of takes in the network's too, and no replica can be reached without that.
    if installation.gates_unlabelled {
        let [network, others] = conditions::is_network_pod_or_not();
        let split = |hook: Hook| {
            [hook.clone().when(from_ref(&others)), hook.when(from_ref(&network)).prefixed("network-").failing_open()]
        };
        validators = validators.into_iter().flat_map(split).collect();
    }
    validators.extend([
        (hook(Route::Guard, &[rule(Kind::POD, &["UPDATE"], &["resize", "ephemeralcontainers"])]).within(&gated))
            .when(&[not_ours, conditions::pod_needs_guarding()]),
        hook(Route::Quotas, &own_kinds[..2]).when(&[conditions::quota_changes()]),
        hook(Route::Settings, &own_kinds[2..]).when(&changed_settings),
        growth(Route::VmiGuard),
        hook(
            Route::Sharing,
            &[Kind::SHARED_QUOTA, Kind::GRANT].map(|it| rule(it, &["CREATE", "UPDATE", "DELETE"], &[])),
        )
        .when(&[conditions::not_on_its_way_out()]),
    ]);
    validators.extend(claims(Route::ClaimReserve).chain(objects(Route::ObjectReserve)));
    if config.policy.protection != Protection::Off {
        validators.push(
            hook(Route::ClaimDelete, &[Kind::CLAIM, Kind::DATA_VOLUME].map(|kind| rule(kind, &["DELETE"], &[])))
                .within(&excluding(installation.never_gated.iter().collect())),
        );
    }

    // A selector cannot say "or", so each label has a webhook, and no claim matches both.
    let [label, earlier] = cdi::RENDER_LABELS;
    let render = |tests: &[LabelSelectorRequirement]| {
        hook(Route::Render, &[rule(Kind::CLAIM, &["CREATE"], &[])]).labelled(tests).once()
    };
    let renderers = vec![
        render(&[test(label, "In", ["true"])]),
        render(&[test(earlier, "In", ["true"]), test(label, "NotIn", ["true"])]).prefixed("earlier-"),
    ];

    let configuration = |kind, name, hooks: Vec<Hook>| {
        let mut configuration =
            Configuration { webhooks: hooks.into_iter().map(|hook| hook.0).collect(), ..Default::default() };
        configuration.open(&installation.suspension);
        WantedWebhooks { kind, name, webhooks: configuration.webhooks }
    };
    [
        configuration(Kind::MUTATING, names::MUTATING_WEBHOOKS, mutators),
        configuration(Kind::VALIDATING, names::VALIDATING_WEBHOOKS, validators),
        configuration(
            Kind::MUTATING,
            names::RENDER_WEBHOOKS,
            if config.policy.rendering { renderers } else { Vec::new() },
        ),
    ]
}
