//! LimitRanges: the defaults that they give, and what they refuse.

use serde::Deserialize;
use tollgate_api::view::{Number, Numbers, Requirements};
use tollgate_core::{Amount, Name, Resource};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitRange {
    limits: Vec<Item>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Item {
    r#type: Name,
    #[serde(default)]
    min: Numbers,
    #[serde(default)]
    max: Numbers,
    #[serde(default)]
    default: Numbers,
    #[serde(default)]
    default_request: Numbers,
    #[serde(default)]
    max_limit_request_ratio: Numbers,
}

pub const CONTAINER: &str = "Container";
pub const POD: &str = "Pod";
pub const CLAIM: &str = "PersistentVolumeClaim";

/// Adds what `into` lacks.
pub fn fill(into: &mut Numbers, from: &Numbers) {
    for (name, number) in from {
        into.entry(name.clone()).or_insert(*number);
    }
}

impl LimitRange {
    /// As the API server stores it.
    pub fn defaulted(mut self) -> Self {
        for item in self.limits.iter_mut().filter(|item| item.r#type == CONTAINER) {
            fill(&mut item.default, &item.max);
            fill(&mut item.default_request, &item.default);
            fill(&mut item.default_request, &item.min);
        }
        self
    }

    pub fn apply(&self, container: &mut Requirements) {
        for item in self.limits.iter().rev().filter(|item| item.r#type == CONTAINER) {
            fill(&mut container.limits, &item.default);
            fill(&mut container.requests, &item.default_request);
        }
    }

    /// The first bound on this sort of thing that `asked` breaks.
    pub fn breach(&self, sort: &str, asked: &Requirements) -> Option<String> {
        self.limits.iter().filter(|item| item.r#type == sort).find_map(|item| item.breach(asked))
    }
}

impl Item {
    fn breach(&self, asked: &Requirements) -> Option<String> {
        let sort = &self.r#type;
        let read = |name: &Name| [&asked.requests, &asked.limits].map(|list| list.get(name).map(|number| number.0));
        let show = |name: &Name, amount| Resource::named(name).show(amount);
        let bound = |extreme: &str, name: &Name, bound: Amount, found: String| {
            format!("the {extreme} {name} for a {sort} is {}, and it has {found}", show(name, bound))
        };
        let stated = |name: &Name, is_out: &dyn Fn(Amount) -> bool| {
            let mut amounts = ["request", "limit"].into_iter().zip(read(name));
            amounts.find_map(|(what, amount)| {
                amount.filter(|amount| is_out(*amount)).map(|amount| format!("a {what} of {}", show(name, amount)))
            })
        };
        let under = self.min.iter().find_map(|(name, Number(least))| {
            let missing = read(name)[0].is_none().then(|| "no request".into());
            Some(bound("least", name, *least, missing.or_else(|| stated(name, &|amount| amount < *least))?))
        });
        let over = self.max.iter().find_map(|(name, Number(most))| {
            let missing = (sort != CLAIM && read(name)[1].is_none()).then(|| "no limit".into());
            Some(bound("most", name, *most, missing.or_else(|| stated(name, &|amount| amount > *most))?))
        });
        let stretched = self.max_limit_request_ratio.iter().find_map(|(name, Number(most))| {
            let [request, limit] = read(name).map(Option::unwrap_or_default);
            let allowed = request.times(most.times(1000).ceil());
            (request.is_zero() || limit.is_zero() || limit.times(1000) > allowed).then(|| {
                let (ratio, request, limit) = (most.nanos() as f64 / 1e9, show(name, request), show(name, limit));
                format!(
                    "a {sort} needs a {name} limit of at most {ratio} times its request, and it has {limit} for {request}"
                )
            })
        });
        under.or(over).or(stretched)
    }
}
