//! An explanation in full: the answer, and all the figures behind it.

use crate::terminal::sections::{Sheet, age, optional};
use crate::terminal::{Cell, Tone};
use tollgate_insight::report::{ClaimDetails, Consumer, Cost, Explanation, Lack, Source, State, Wait};

/// The most rows of a list that grows with the number of replicas or tenants.
const MOST_ROWS: usize = 20;

pub fn state(state: State) -> Cell {
    match state {
        State::Admitted => Tone::Good.of("admitted"),
        State::Enforced => Tone::Good.of("enforced"),
        State::Waiting => Tone::Warning.of("waiting"),
        State::Terminating => Tone::Warning.of("terminating"),
        State::NotEnforced => Tone::Bad.of("not enforced"),
        State::Idle => "idle".into(),
        State::Ended => "ended".into(),
        State::Unknown => "unknown".into(),
    }
}

fn first<T>(all: &[T]) -> &[T] {
    all.get(..MOST_ROWS).unwrap_or(all)
}

pub fn of(found: &Explanation) -> String {
    let (object, is_quota) = (&found.object, found.object.quota_key().is_some());
    let mut sheet = super::brief::sheet(found);
    super::brief::answer(&mut sheet, found, usize::MAX);
    if !is_quota {
        why(&mut sheet, found);
        price(&mut sheet, found);
    }
    found.claim.iter().for_each(|details| claim(&mut sheet, details));
    if found.quotas.iter().any(|it| !it.quota.quota_key().is_some_and(|key| key.is_node())) {
        sheet.page.heading(if is_quota { "Usage" } else { "Quotas that count it" });
        let wide = std::mem::replace(&mut sheet.wide, false);
        sheet.quotas(&found.quotas);
        sheet.wide = wide;
    }
    sheet.trees(&found.trees);
    if let ([quota], true) = (&found.quotas[..], is_quota) {
        if !quota.scopes.is_empty() {
            sheet.page.sentence("Scopes: ", quota.scopes.join(", "));
        }
        if !object.kind.is_namespaced() && !quota.namespaces.is_empty() {
            sheet.page.sentence("Namespaces seen: ", first(&quota.namespaces).join(", "));
            sheet.more(quota.namespaces.len().saturating_sub(MOST_ROWS));
        }
    }
    sheet.grants(&found.quotas);
    sheet.problems(&found.quotas);
    sheet.idle_room(&found.quotas);
    consumers(&mut sheet, found, MOST_ROWS);
    if is_quota || found.waiting.len() > 1 {
        sheet.waiting(first(&found.waiting), found.waiting.len());
    }
    sheet.audit(&found.audit);
    sheet.waived(&found.waived);
    if !found.remarks.is_empty() {
        sheet.page.heading("Events and conditions");
    }
    for remark in first(&found.remarks) {
        sheet.page.sentence(format!("{}: ", remark.object), format!("{}: {}", remark.reason, remark.message));
    }
    sheet.more(found.remarks.len().saturating_sub(MOST_ROWS));
    sheet.finish(&found.vm_pricing, &found.unseen)
}

fn reason(sheet: &mut Sheet, found: &Explanation, wait: &Wait) {
    let who = if wait.pod == found.object { "it".into() } else { wait.pod.to_string() };
    sheet.page.heading(&format!("Why {who} waits"));
    for (lead, why) in [("Reason:   ", Some(&wait.reason)), ("From here: ", wait.recomputed.as_ref())] {
        let Some(why) = why else { continue };
        let text = sheet.sourced(&format!("{}: {}", why.code, why.message), why.source);
        sheet.page.sentence(format!("{lead:11}"), text);
    }
    sheet.page.sentence("Waited:    ", age(wait.waited_seconds));
    if let Some((place, quota)) = wait.place.zip(wait.quota.as_ref()) {
        let among = if place.partial { ", among this namespace's pods" } else { "" };
        let text = format!("{} of {} in line for {quota}{among}", place.position, place.of);
        let text = sheet.sourced(&text, Source::Recomputed);
        sheet.page.sentence("Place:     ", text);
    }
}

fn why(sheet: &mut Sheet, found: &Explanation) {
    found.waiting.first().into_iter().for_each(|wait| reason(sheet, found, wait));
    if !found.shortfall.is_empty() {
        let quota = found.binding_quota.as_ref().map(|quota| format!(" in {quota}")).unwrap_or_default();
        sheet.own_heading(&format!("Shortfall{quota}"));
        let row = |lack: &Lack| {
            let figures = [&lack.requested, &lack.used, &lack.hard].map(|figure| Cell::from(&figure.text));
            [vec![Cell::from(&lack.resource)], figures.into(), vec![Tone::Bad.of(&lack.short_by.text)]].concat()
        };
        sheet.page.table(&["RESOURCE", "ASKS FOR", "USED", "LIMIT", "SHORT BY"], found.shortfall.iter().map(row));
    }
}

fn price(sheet: &mut Sheet, found: &Explanation) {
    if found.price.is_empty() && found.pricing.is_empty() {
        return;
    }
    sheet.page.heading(if found.state == State::Idle { "Price, once it starts" } else { "Price" });
    let row = |cost: &Cost| vec![Cell::from(&cost.resource), sheet.sourced(&cost.amount.text, cost.source).into()];
    let rows: Vec<_> = found.price.iter().map(row).collect();
    sheet.page.table(&[], rows);
    first(&found.pricing).iter().for_each(|sentence| sheet.page.sentence("- ", sentence));
    sheet.more(found.pricing.len().saturating_sub(MOST_ROWS));

    if found.members.iter().any(|member| member.object != found.object) {
        sheet.own_heading("Its pods and claims");
        let rows = first(&found.members)
            .iter()
            .map(|member| vec![Cell::from(&member.object), state(member.state), Cost::line(&member.price).into()]);
        sheet.page.table(&["OBJECT", "STATE", "PRICE"], rows);
        sheet.more(found.members.len().saturating_sub(MOST_ROWS));
    }
}

fn claim(sheet: &mut Sheet, claim: &ClaimDetails) {
    sheet.page.heading("Claim");
    let class = claim.storage_class.as_deref().filter(|name| !name.is_empty()).unwrap_or("none");
    let modes: Vec<_> = claim.access_modes.iter().chain(&claim.volume_mode).map(|mode| mode.as_str()).collect();
    let held = if claim.holders.is_empty() { "nothing".into() } else { claim.holders.join(", ") };
    let held = sheet.sourced(&held, Source::Recomputed);
    let rendered = claim.rendering.as_ref().map_or_else(|| "not by Tollgate".into(), |how| how.steps.join(" "));
    let protected = match (&claim.way_back, claim.protected) {
        (Some(way_back), _) => way_back.as_str(),
        (None, true) => "a delete waits until nothing holds it",
        (None, false) => "",
    };
    for (lead, text) in [
        ("Phase:", claim.phase.as_str()),
        ("Class:", class),
        ("Modes:", &modes.join(", ")),
        ("Size:", &claim.size.text),
        ("Rendered:", &rendered),
        ("Held by:", &held),
        ("Protected:", protected),
    ] {
        if !text.is_empty() {
            sheet.page.sentence(format!("{lead:11}"), text);
        }
    }
}

pub fn consumers(sheet: &mut Sheet, found: &Explanation, most: usize) {
    if found.consumers.is_empty() && found.used_elsewhere.is_empty() {
        return;
    }
    let named = found.binding_quota.as_ref();
    sheet.own_heading(&named.map_or_else(|| "Who uses it".into(), |quota| format!("Largest consumers of {quota}")));
    let row = |one: &Consumer| {
        let (object, workload) = (Cell::from(&one.object), optional(one.workload.as_ref()));
        let share = if one.share > 9.99 { "over".into() } else { format!("{:.0}%", one.share * 100.0) };
        vec![sheet.namespace(&one.object), object, workload, share.into(), Cost::line(&one.uses).into()]
    };
    let rows: Vec<_> = found.consumers.iter().take(most).map(row).collect();
    sheet.page.table(&["NAMESPACE", "OBJECT", "FOR", "SHARE", "USES"], rows);
    sheet.more(found.consumers.len().saturating_sub(most));
    if !found.used_elsewhere.is_empty() {
        sheet.page.sentence("", format!("Other namespaces use {}.", Cost::line(&found.used_elsewhere)));
    }
}
