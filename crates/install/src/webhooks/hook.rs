//! Builds one webhook. Every default is spelt out, so that it compares equal to what is stored.

use super::conditions::Condition;
use crate::shapes::texts;
use k8s_openapi::api::admissionregistration::v1::{MatchCondition, RuleWithOperations, WebhookClientConfig};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use tollgate_api::kind::Kind;
use tollgate_api::view::counted::SERVICES;
use tollgate_api::webhooks::configuration::{DOMAIN, Webhook};
use tollgate_api::webhooks::route::Route;
use tollgate_core::limits::followed::Followed;

pub fn rule(kind: Kind, operations: &[&str], subresources: &[&str]) -> RuleWithOperations {
    let parts = subresources.iter().map(|part| format!("{}/{part}", kind.plural));
    RuleWithOperations {
        api_groups: texts([kind.group]),
        api_versions: texts([kind.version]),
        operations: texts(operations),
        resources: texts([kind.plural.into()].into_iter().chain(parts)),
        scope: Some("*".into()),
    }
}

/// The writes that take room: a new object, a change to a Service, or the allocation of a claim.
pub fn rule_for_followed(kind: &Followed) -> RuleWithOperations {
    let (plural, group) = kind.resource();
    let (operations, resource, version): (&[&str], _, _) = match kind {
        Followed::Counted(name) if name == SERVICES => (&["CREATE", "UPDATE"], plural.into(), "*"),
        Followed::Counted(_) => (&["CREATE"], plural.into(), "*"),
        _ => (&["UPDATE"], format!("{plural}/status"), Kind::DEVICE_CLAIM.version),
    };
    RuleWithOperations {
        api_groups: texts([group]),
        api_versions: texts([version]),
        operations: texts(operations),
        resources: texts([resource]),
        scope: Some("Namespaced".into()),
    }
}

pub fn all_of(tests: &[LabelSelectorRequirement]) -> LabelSelector {
    LabelSelector { match_expressions: Some(tests.into()), match_labels: None }
}

/// The selector without the empty fields that the API server would drop.
pub fn as_stored(mut selector: LabelSelector) -> LabelSelector {
    selector.match_labels.take_if(|labels| labels.is_empty());
    selector.match_expressions.take_if(|expressions| expressions.is_empty());
    for expression in selector.match_expressions.iter_mut().flatten() {
        expression.values.take_if(|values| values.is_empty());
    }
    selector
}

#[derive(Clone)]
pub struct Hook(pub Webhook);

impl Hook {
    pub fn new(route: Route, client_config: WebhookClientConfig, rules: &[RuleWithOperations]) -> Self {
        Self(Webhook {
            name: format!("{}{DOMAIN}", route.name()),
            client_config,
            rules: Some(rules.into()),
            failure_policy: Some(if route.fails_open() { "Ignore" } else { "Fail" }.into()),
            match_policy: Some("Equivalent".into()),
            namespace_selector: Some(LabelSelector::default()),
            object_selector: Some(LabelSelector::default()),
            side_effects: "NoneOnDryRun".into(),
            timeout_seconds: Some(10),
            admission_review_versions: vec!["v1".into()],
            match_conditions: None,
            reinvocation_policy: None,
        })
    }

    pub fn within(self, namespaces: &LabelSelector) -> Self {
        Self(Webhook { namespace_selector: Some(namespaces.clone()), ..self.0 })
    }

    pub fn labelled(self, tests: &[LabelSelectorRequirement]) -> Self {
        Self(Webhook { object_selector: Some(as_stored(all_of(tests))), ..self.0 })
    }

    pub fn when(self, conditions: &[Condition]) -> Self {
        let condition =
            |(name, expression): &Condition| MatchCondition { name: (*name).into(), expression: expression.clone() };
        Self(Webhook { match_conditions: Some(conditions.iter().map(condition).collect()), ..self.0 })
    }

    pub fn prefixed(self, prefix: &str) -> Self {
        Self(Webhook { name: format!("{prefix}{}", self.0.name), ..self.0 })
    }

    pub fn failing_open(self) -> Self {
        Self(Webhook { failure_policy: Some("Ignore".into()), ..self.0 })
    }

    pub fn once(self) -> Self {
        Self(Webhook { reinvocation_policy: Some("Never".into()), ..self.0 })
    }

    pub fn reinvoked(self) -> Self {
        Self(Webhook { reinvocation_policy: Some("IfNeeded".into()), ..self.0 })
    }
}
