//! The answer in three lines, and one short table.

use super::text;
use crate::terminal::sections::{Sheet, age};
use crate::terminal::{Cell, Tone};
use tollgate_insight::report::{Cost, Explanation, Lack, State};

const MOST_REMEDIES: usize = 3;
const MOST_ROWS: usize = 5;

pub fn sheet(found: &Explanation) -> Sheet {
    let mut objects = found.consumers.iter().map(|one| &one.object).chain(found.waiting.iter().map(|wait| &wait.pod));
    Sheet::new(objects.any(|other| other.namespace != found.object.namespace))
}

/// The state, the reason and the smallest change, and then up to `most` remedies in all.
pub fn answer(sheet: &mut Sheet, found: &Explanation, most: usize) {
    let (object, answer) = (&found.object, &found.answer);
    let place = if object.namespace.is_empty() { String::new() } else { format!(" in {}", object.namespace) };
    let waited = found.waiting.first().filter(|_| found.state == State::Waiting).map(|wait| {
        let place = wait.place.map(|place| format!(", {} of {} in line", place.position, place.of));
        format!(" for {}{}", age(wait.waited_seconds), place.unwrap_or_default())
    });
    sheet.page.line(&[
        Tone::Strong.of(object),
        format!("{place}: ").into(),
        text::state(found.state),
        waited.unwrap_or_default().into(),
    ]);
    sheet.page.sentence(if found.state == State::Waiting { "Why: " } else { "" }, &answer.reason);
    for (index, remedy) in answer.remedies.iter().take(most).enumerate() {
        // A command is never wrapped, so that it can be pasted.
        match (&remedy.command, index) {
            (Some(command), 0) => {
                sheet.page.line(&["Fix: ".into(), Tone::Strong.of(command)]);
                sheet.page.sentence("     ", Tone::Faint.of(&remedy.words));
            }
            (command, _) => {
                sheet.page.sentence(if index == 0 { "Fix: " } else { "Or:  " }, &remedy.words);
                command.iter().for_each(|command| sheet.page.line(&["     ".into(), command.into()]));
            }
        }
    }
    sheet.notes(&found.notes);
    answer.doubts.iter().for_each(|doubt| sheet.page.sentence(Tone::Warning.of("Doubt: "), doubt));
}

pub fn of(found: &Explanation) -> String {
    let mut sheet = sheet(found);
    answer(&mut sheet, found, MOST_REMEDIES);
    sheet.page.gap();
    if found.object.quota_key().is_some() {
        let wide = std::mem::replace(&mut sheet.wide, false);
        sheet.quotas(&found.quotas);
        sheet.wide = wide;
        sheet.trees(&found.trees);
        sheet.problems(&found.quotas);
        text::consumers(&mut sheet, found, MOST_ROWS);
        sheet.waiting(found.waiting.get(..MOST_ROWS).unwrap_or(&found.waiting), found.waiting.len());
        return sheet.finish(&found.vm_pricing, &[]);
    } else if found.shortfall.is_empty() {
        let is_limited = |cost: &&Cost| {
            let mut limits = found.quotas.iter().flat_map(|quota| &quota.limits);
            !tollgate_core::Resource::named(&cost.resource).is_kubevirts_own()
                || limits.any(|limit| limit.resource == cost.resource)
        };
        let rows = found
            .price
            .iter()
            .filter(is_limited)
            .map(|cost| vec![Cell::from(&cost.resource), Cell::from(&cost.amount.text)]);
        sheet.page.table(&["RESOURCE", if found.state == State::Admitted { "COSTS" } else { "WOULD COST" }], rows);
    } else {
        let row = |lack: &Lack| {
            [lack.resource.as_str(), &lack.requested.text, &lack.used.text, &lack.hard.text].map(Cell::from).into()
        };
        sheet.page.table(&["RESOURCE", "ASKS FOR", "USED", "LIMIT"], found.shortfall.iter().map(row));
    }
    sheet.page.finish()
}
