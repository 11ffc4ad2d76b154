//! Reads a quota's spec by the rules of native ResourceQuota.

use crate::amount::resource::is_extended;
use crate::error::FieldError;
use crate::limits::quota::Limit;
use crate::limits::scope::Scope;
use crate::selector::{Test, is_qualified_name};
use crate::{Amount, Resource};

/// The most entries that `hard` may have.
pub const MAX_LIMITS: usize = 256;

const COUNTS: [&str; 9] = [
    "pods",
    "resourcequotas",
    "services",
    "replicationcontrollers",
    "secrets",
    "configmaps",
    "persistentvolumeclaims",
    "services.nodeports",
    "services.loadbalancers",
];
const COMPUTE: [&str; 6] = ["cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"];
const SPACE: [&str; 4] =
    ["ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage", "requests.storage"];

/// A quota's spec as it was written.
#[derive(Default)]
pub struct Spec<'a> {
    pub hard: Vec<(&'a str, &'a str)>,
    pub scopes: &'a [String],
    pub expressions: Vec<Expression<'a>>,
}

pub struct Expression<'a> {
    pub scope: &'a str,
    pub operator: &'a str,
    pub values: &'a [String],
}

/// The part of a spec that can be enforced, and what is wrong with the rest.
#[derive(Debug, Default)]
pub struct Checked {
    pub limits: Vec<Limit>,
    pub scopes: Vec<Scope>,
    pub errors: Vec<FieldError>,
}

/// `path` is where the spec stands in its object, such as `spec.quota`.
pub fn check(spec: &Spec<'_>, path: &str) -> Checked {
    let mut errors = Vec::new();
    let mut limits = limits(&spec.hard, &format!("{path}.hard"), &mut errors);
    let errors_in_hard = errors.len();
    let listed = spec.scopes.iter().map(|scope| Expression { scope, operator: "Exists", values: &[] });
    let mut scopes = read_scopes(&listed.collect::<Vec<_>>(), &limits, &format!("{path}.scopes"), &mut errors);
    let field = format!("{path}.scopeSelector.matchExpressions");
    scopes.extend(read_scopes(&spec.expressions, &limits, &field, &mut errors));
    if errors.len() > errors_in_hard {
        // Nobody can tell which pods such a quota means.
        limits.clear();
    }
    Checked { limits, scopes, errors }
}

/// Reads a list of amounts, such as `hard`, that stands in `field`.
pub fn limits(written: &[(&str, &str)], field: &str, errors: &mut Vec<FieldError>) -> Vec<Limit> {
    if written.len() > MAX_LIMITS {
        errors.push(FieldError::new(field, format!("must have at most {MAX_LIMITS} entries")));
    }
    let read = written
        .iter()
        .take(MAX_LIMITS)
        .map(|(name, text)| limit(name, text, format!("{field}[{}]", name.escape_debug())));
    read.filter_map(|limit| limit.map_err(|error| errors.push(error)).ok()).collect()
}

fn is_standard(name: &str) -> bool {
    COUNTS.iter().chain(&COMPUTE).chain(&SPACE).any(|known| *known == name) || Resource::named(name).is_hugepages()
}

fn limit(name: &str, text: &str, field: String) -> Result<Limit, FieldError> {
    let wrong = |problem: &str| FieldError::new(&field, problem);
    if !is_qualified_name(name) {
        return Err(wrong("must be a qualified name, such as requests.cpu or count/secrets"));
    }
    if !name.contains('/') && !is_standard(name) {
        let hint = super::advice::nearest(name).map(|name| format!("; did you mean {name}?")).unwrap_or_default();
        return Err(wrong(&format!("must be a standard resource for quota{hint}")));
    }
    if text.is_empty() {
        return Err(wrong("is blank, which would mean no limit; give it an amount, or remove the line"));
    }
    let hard: Amount = text.parse().map_err(|error| FieldError::new(&field, error))?;
    let guest_size = [Resource::VM_CPU, Resource::VM_MEMORY].contains(&Resource::named(name));
    let is_count = !guest_size && (COUNTS.contains(&name) || is_extended(name));
    // Native quota rounds up to thousandths before it looks for a fraction.
    let limit = Limit::new(name, if is_count { hard.in_whole_millis() } else { hard });
    if hard < Amount::ZERO {
        Err(wrong(&format!("Invalid value: {text:?}: must be greater than or equal to 0")))
    } else if is_count && !limit.hard.is_whole() {
        Err(wrong(&format!("Invalid value: {text:?}: must be an integer")))
    } else {
        Ok(limit)
    }
}

fn read_scopes(written: &[Expression<'_>], limits: &[Limit], field: &str, errors: &mut Vec<FieldError>) -> Vec<Scope> {
    let mut scopes = Vec::new();
    for (index, expression) in written.iter().enumerate() {
        let field = format!("{field}[{index}]");
        let test = match Test::parse(expression.operator, expression.values) {
            Ok(test) => test,
            Err(bad) => {
                errors.push(FieldError::new(format!("{field}.{}", bad.field()), bad));
                continue;
            }
        };
        let (name, exists) = (expression.scope, test == Test::Exists);
        let Some(scope) = Scope::named(name, test) else {
            errors.push(FieldError::new(field, format!("Invalid value: {name:?}: unsupported scope")));
            continue;
        };
        if !exists && !matches!(scope, Scope::PriorityClass(_) | Scope::VolumeAttributesClass(_)) {
            errors.push(FieldError::new(format!("{field}.operator"), format!("must be Exists for scope {name}")));
        }
        if let Some(limit) = limits.iter().find(|limit| is_standard(&limit.name) && !suits(&scope, &limit.name)) {
            let problem = format!("unsupported scope applied to resource: {name} does not go with {}", limit.name);
            errors.push(FieldError::new(field, problem));
        }
        scopes.push(scope);
    }
    for (one, other) in [(Scope::BestEffort, Scope::NotBestEffort), (Scope::Terminating, Scope::NotTerminating)] {
        if scopes.contains(&one) && scopes.contains(&other) {
            errors.push(FieldError::new(field, format!("conflicting scopes {one:?} and {other:?}")));
        }
    }
    scopes
}

fn suits(scope: &Scope, standard_name: &str) -> bool {
    match scope {
        Scope::BestEffort => standard_name == "pods",
        Scope::VolumeAttributesClass(_) => ["persistentvolumeclaims", "requests.storage"].contains(&standard_name),
        _ => standard_name == "pods" || COMPUTE.contains(&standard_name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn errors(hard: &[(&str, &str)], scopes: &[&str]) -> Vec<String> {
        let scopes: Vec<String> = scopes.iter().map(ToString::to_string).collect();
        let spec = Spec { hard: hard.to_vec(), scopes: &scopes, ..Spec::default() };
        check(&spec, "spec").errors.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn an_error_names_its_field() {
        assert_eq!(
            errors(&[("cpu", "-1")], &[]),
            ["spec.hard[cpu]: Invalid value: \"-1\": must be greater than or equal to 0"]
        );
        assert_eq!(errors(&[("pods", "1.5")], &[]), ["spec.hard[pods]: Invalid value: \"1.5\": must be an integer"]);
        assert_eq!(
            errors(&[("request.cpu", "1")], &[]),
            ["spec.hard[request.cpu]: must be a standard resource for quota; did you mean requests.cpu?"]
        );
        assert_eq!(
            errors(&[("cpu", "1")], &["BestEffort"]),
            ["spec.scopes[0]: unsupported scope applied to resource: BestEffort does not go with cpu"]
        );
    }

    #[test]
    fn vm_names_take_fractions_and_scopes() {
        assert!(errors(&[("cpu/vmi", "1500m"), ("requests.memory/vmi", "4Gi")], &["NotTerminating"]).is_empty());
    }

    #[test]
    fn a_bad_limit_leaves_the_others_in_force() {
        let spec = Spec { hard: vec![("cpu", "-1"), ("pods", "1")], ..Spec::default() };
        assert_eq!(check(&spec, "spec").limits, [Limit::new("pods", Amount::ONE)]);
    }
}
