//! The trees of SharedQuotas and the grants, as `status` and `explain` draw them.

use super::sections::{Sheet, age, optional};
use super::{Cell, Tone};
use tollgate_insight::report::{Cost, Figure, NodeReport, QuotaReport};

/// For each node, the lines that lead to its name, and those that pass beside its further rows.
fn lines(nodes: &[NodeReport]) -> Vec<[String; 2]> {
    // For each depth, whether a later node hangs there from the same parent.
    let mut goes_on: Vec<bool> = Vec::new();
    let draw = |node: &NodeReport| {
        let has_children = goes_on.get(node.depth + 1) == Some(&true);
        goes_on.resize(node.depth + 1, false);
        let stem =
            |goes_on: &[bool]| String::from_iter(goes_on.iter().skip(1).map(|on| if *on { "│  " } else { "   " }));
        let beside = stem(&goes_on) + if has_children { "│" } else { "" };
        let fork = match goes_on.pop() {
            _ if node.depth == 0 => "",
            Some(true) => "├─ ",
            _ => "└─ ",
        };
        let lead = stem(&goes_on) + fork;
        goes_on.push(true);
        [lead, beside]
    };
    let mut all: Vec<_> = nodes.iter().rev().map(draw).collect();
    all.reverse();
    all
}

impl Sheet {
    pub fn trees(&mut self, nodes: &[NodeReport]) {
        if nodes.is_empty() {
            return;
        }
        self.page.heading("Shared quotas");
        let mut rows = Vec::new();
        for (node, [lead, beside]) in nodes.iter().zip(lines(nodes)) {
            let (mut name, mut waiting) =
                (Some(format!("{lead}{}", node.name)), (node.waiting > 0).then_some(node.waiting));
            rows.extend(node.shares.is_empty().then(|| vec![optional(name.as_ref())]));
            for share in &node.shares {
                let toned = |tone: Tone, figure: &Option<Figure>| {
                    figure.as_ref().map(|it| tone.of(&it.text)).unwrap_or_default()
                };
                let used = share.used.as_ref().map_or("?".into(), |used| self.sourced(&used.text, share.source));
                rows.push(vec![
                    name.take().unwrap_or_else(|| beside.clone()).into(),
                    Cell::from(&share.resource),
                    toned(Tone::Plain, &share.guaranteed),
                    used.into(),
                    toned(Tone::Plain, &share.hard),
                    toned(Tone::Warning, &share.borrowed),
                    toned(Tone::Good, &share.lent),
                    optional(waiting.take()),
                ]);
            }
        }
        self.page.table(&["NODE", "RESOURCE", "GUARANTEED", "USED", "LIMIT", "BORROWED", "LENT", "WAITING"], rows);
    }

    pub fn grants(&mut self, quotas: &[QuotaReport]) {
        let mut all: Vec<_> =
            quotas.iter().flat_map(|it| it.grants.iter().map(move |grant| (&it.quota, grant))).collect();
        if all.is_empty() {
            return;
        }
        all.sort_by_key(|(_, grant)| grant.until);
        self.page.heading("Grants");
        let rows = all.into_iter().map(|(quota, grant)| {
            let left = (grant.until.as_second() - jiff::Timestamp::now().as_second()).try_into().unwrap_or(0);
            let (from, until, adds) = (optional(grant.from), Cell::from(grant.until), Cost::line(&grant.extra).into());
            vec![self.namespace(quota), Cell::from(quota), Cell::from(&grant.name), from, until, age(left).into(), adds]
        });
        let rows: Vec<_> = rows.collect();
        self.page.table(&["NAMESPACE", "QUOTA", "GRANT", "STARTS", "ENDS", "ENDS IN", "ADDS"], rows);
    }
}
