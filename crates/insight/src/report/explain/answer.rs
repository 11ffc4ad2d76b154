//! The short answer: the one reason, and what to do about it.

use super::advice::Remedy;
use super::explained::Explained;
use super::outlook::Obstacle;
use super::{Explanation, Remark, State};
use crate::live::{Gap, Snapshot};
use crate::report::{Lack, ObjectKind, Source, Wait};
use serde::Serialize;
use tollgate_api::kind::Kind;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Answer {
    /// Why it is in its state.
    pub reason: String,
    /// Each would start it alone. The first is the smallest change.
    pub remedies: Vec<Remedy>,
    /// What could not be seen, and could make this wrong.
    pub doubts: Vec<String>,
}

fn short_of(lacks: &[Lack]) -> String {
    Vec::from_iter(lacks.iter().map(|lack| format!("{} of {}", lack.short_by.text, lack.resource))).join(" and ")
}

/// The leader's words, with the present shortfall in place of their older figures.
fn of_wait(found: &Explanation, wait: &Wait) -> String {
    let (message, quota) = (&wait.reason.message, wait.quota.as_ref().filter(|_| !wait.shortfall.is_empty()));
    let text = match message.split_once("exceeded quota: ").zip(quota) {
        Some(((before, figures), quota)) => {
            let notes = figures
                .split("; ")
                .skip(1)
                .filter(|note| !note.starts_with("short by "))
                .map(|note| format!("; {note}"));
            let others = wait.also.iter().map(|other| format!("; {other} is short too"));
            format!(
                "{before}{quota} is short by {}{}",
                short_of(&wait.shortfall),
                String::from_iter(notes.chain(others))
            )
        }
        None => message.clone(),
    };
    let is_alone =
        wait.pod == found.object || found.members.iter().filter(|it| it.object.kind == ObjectKind::Pod).count() == 1;
    if is_alone {
        format!("{text}.")
    } else {
        format!(
            "{}. For the first, {text}.",
            found.summary.split(" for ").next().unwrap_or_default().trim_end_matches('.')
        )
    }
}

/// The leader has seen all that its own reason rests on.
fn could_matter(gap: &Gap, found: &Explanation, subject: Option<&Explained<'_>>) -> bool {
    let Some(subject) = subject.filter(|_| ![Kind::QUOTA, Kind::QUOTA_COPY, Kind::POD].contains(&gap.kind)) else {
        return [Kind::QUOTA, Kind::QUOTA_COPY, Kind::POD, Kind::CLAIM].contains(&gap.kind);
    };
    let is_recomputed = found
        .waiting
        .first()
        .map_or(subject.prospect.missing > 0, |it| it.reason.source == Source::Recomputed || it.recomputed.is_some());
    let pods = || subject.pods.iter().map(|bill| bill.pod);
    let is_concerned = match gap.kind {
        Kind::AAQ | Kind::VMI => {
            matches!(found.object.kind, ObjectKind::Vm | ObjectKind::Vmi) || pods().any(|pod| pod.launcher().is_some())
        }
        Kind::CLAIM | Kind::CLASS | Kind::PROFILE => {
            !subject.prospect.claims.is_empty() || pods().any(|pod| pod.volumes.is_some())
        }
        Kind::EVENT => true,
        other => Kind::DEVICES.contains(&other) && pods().any(|pod| pod.devices.is_some()),
    };
    is_recomputed && is_concerned
}

impl Answer {
    pub(super) fn of_quota(snapshot: &Snapshot, found: &Explanation) -> Self {
        Self { reason: found.summary.clone(), remedies: Vec::new(), doubts: doubts(snapshot, found, None) }
    }

    pub(super) fn of(
        snapshot: &Snapshot,
        (found, subject): (&Explanation, &Explained<'_>),
        obstacle: Option<&Obstacle>,
        refusal: Option<&Remark>,
        mut remedies: Vec<Remedy>,
    ) -> Self {
        let lacks_a_pod = found.state == State::Waiting || (found.state == State::Idle && subject.prospect.missing > 0);
        let outage = subject.fetched.outage.as_ref().filter(|_| lacks_a_pod);
        let reason = match (outage, found.waiting.first(), obstacle, refusal) {
            (Some(_), ..) => {
                let check = format!("kubectl get pods -n {}", snapshot.world.own_namespace());
                let words =
                    "Have Tollgate started again. In an emergency, `tollgate suspend` lets all work through.".into();
                remedies.insert(0, Remedy { words, command: Some(check) });
                "Tollgate does not answer, so no pod is admitted or released here.".into()
            }
            (_, Some(wait), ..) => of_wait(found, wait),
            (_, _, Some(Obstacle { short, .. }), _) if !short.lacks.is_empty() => {
                format!("{}, which is short by {}.", found.summary.trim_end_matches('.'), short_of(&found.shortfall))
            }
            (_, _, None, Some(Remark { object, message, .. })) => {
                format!("A create for {object} was refused: {message}")
            }
            _ => found.summary.clone(),
        };
        remedies.extend(
            found
                .claim
                .iter()
                .filter_map(|claim| claim.way_back.as_ref())
                .map(|way| Remedy::say(format!("For now {way}."))),
        );
        let mut doubts = doubts(snapshot, found, Some(subject));
        doubts.extend(subject.prospect.caveats.iter().filter(|it| it.contains("cannot be priced")).cloned());
        let is_shared =
            found.binding_quota.as_ref().is_some_and(|quota| !quota.kind.is_namespaced() && quota.namespace.is_empty());
        if is_shared && snapshot.world.part().is_some() && remedies.iter().any(|it| it.command.is_some()) {
            doubts.push(
                "You cannot see the pods that wait in other namespaces, and they may take new room first.".into(),
            );
        }
        Self { reason, remedies, doubts }
    }
}

fn doubts(snapshot: &Snapshot, found: &Explanation, subject: Option<&Explained<'_>>) -> Vec<String> {
    let gaps = snapshot.unseen.iter().filter(|gap| could_matter(gap, found, subject));
    gaps.map(|gap| format!("You cannot read {}, so {}.", gap.kind.plural, gap.effect())).collect()
}
