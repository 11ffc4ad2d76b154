//! Feeds what real controllers wrote through the decoders and the engine.
//!
//! Before each write, every namespace's quota is set to exactly what the user's VMs, disks and pods should cost after it.

mod due;
mod recording;
mod stage;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use due::Due;
use recording::{Author, Recording, Shape, Verb, Write, text};
use stage::{LIMITED, Stage};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use tollgate_core::reason::Verdict;
use tollgate_core::settings::Mode;
use tollgate_core::view::{Position, Waiver};
use tollgate_core::{Name, Uid, Usage};

const MODES: [Mode; 2] = [Mode::DedicatedVirtualResources, Mode::VirtualResources];

#[derive(Clone, Debug, PartialEq, Eq)]
enum Finding {
    Note(String),
    Fault(String),
}

fn show(usage: &Usage) -> String {
    let limited = LIMITED.into_iter().map(|name| (usage.get(&name), name)).filter(|(amount, _)| !amount.is_zero());
    let amounts: Vec<String> = limited.map(|(amount, name)| format!("{name}={}", name.show(amount))).collect();
    if amounts.is_empty() { "nothing".into() } else { amounts.join(" ") }
}

/// One recording under way, in one mode.
struct Replay {
    mode: Mode,
    stage: Stage,
    due: Due,
    namespaces: BTreeSet<Name>,
    /// The pods and claims that exist, each with its name in the report.
    objects: BTreeMap<String, String>,
    /// What was last said of each object or namespace, since only changes are reported.
    said: BTreeMap<String, Finding>,
}

impl Replay {
    fn new(mode: Mode, prelude: &[Write]) -> Result<Self> {
        let mut stage = Stage::new(mode);
        prelude.iter().try_for_each(|write| stage.play(write).map(drop))?;
        let (due, namespaces, objects, said) = Default::default();
        Ok(Self { mode, stage, due, namespaces, objects, said })
    }

    fn step(&mut self, write: &Write) -> Result<Vec<Finding>> {
        let [namespace, name, uid] =
            ["namespace", "name", "uid"].map(|key| text(&write.object["metadata"], &format!("/{key}")));
        let title = format!("{} {namespace}/{name}", write.kind());
        self.namespaces.extend((!namespace.is_empty()).then(|| namespace.into()));
        if write.removes() {
            self.objects.remove(uid);
        } else if matches!(write.kind(), "Pod" | "PersistentVolumeClaim") {
            self.objects.insert(uid.into(), title.clone());
        }
        self.due.note(write)?;
        let due = self.due.usage(self.mode)?;
        let due = |namespace| due.get(namespace).cloned().unwrap_or_default().only(|name| LIMITED.contains(name));
        self.namespaces.iter().try_for_each(|namespace| self.stage.limit(namespace, &due(namespace)))?;

        let refusal = self.stage.play(write)?;
        let mut news: Vec<_> =
            refusal.map(|why| Finding::Fault(format!("{title} is refused: {why}"))).into_iter().collect();
        let objects = self.objects.iter().filter_map(|(uid, title)| Some((uid.clone(), self.judge(uid, title)?)));
        let totals = self.namespaces.iter().map(|namespace| {
            let (used, due) = (self.stage.used(namespace), due(namespace));
            let finding = match used == due {
                true => Finding::Note(format!("namespace {namespace} uses {}", show(&used))),
                false => {
                    Finding::Fault(format!("namespace {namespace} uses {}, and should use {}", show(&used), show(&due)))
                }
            };
            (namespace.to_string(), finding)
        });
        for (subject, finding) in objects.chain(totals).collect::<Vec<_>>() {
            if self.said.insert(subject, finding.clone()).as_ref() != Some(&finding) {
                news.push(finding);
            }
        }
        for notice in std::mem::take(&mut self.stage.notices) {
            let said = format!("{} gets the event {}: {}", notice.object.name, notice.code, notice.message);
            news.push(if self.due.is_helper(&notice.object.uid.to_string()) {
                Finding::Fault(said)
            } else {
                Finding::Note(said)
            });
        }
        Ok(news)
    }

    fn judge(&self, uid: &str, title: &str) -> Option<Finding> {
        let (engine, is_helper, uid) = (self.stage.engine(), self.due.is_helper(uid), Uid::parse(uid));
        let (usage, waiver): (Usage, Option<Waiver>) = match engine.pod_bill(uid) {
            Some(bill) if bill.position == Position::Over => return Some(Finding::Note(format!("{title} has ended"))),
            Some(bill) if bill.position == Position::Charged => (bill.charge.usage, bill.waiver),
            Some(_) => {
                let why = engine.reason(uid).map(|reason| reason.to_string()).unwrap_or_default();
                let held = format!("{title} is held: {why}");
                // The user's own pod may come before its claim.
                return Some(if self.due.is_controllers(&uid.to_string()) {
                    Finding::Fault(held)
                } else {
                    Finding::Note(held)
                });
            }
            None => engine.claim_bill(uid).map(|bill| (bill.charge.usage, bill.waiver))?,
        };
        let cause = waiver.and_then(Result::err).map(|why| format!(", since {why}")).unwrap_or_default();
        let charged = format!("{title} is charged {}{cause}", show(&usage));
        Some(match (usage.is_empty(), is_helper) {
            (true, _) => Finding::Note(format!("{title} is waived")),
            (false, true) => Finding::Fault(charged),
            (false, false) => Finding::Note(charged),
        })
    }

    fn price(&mut self, Shape { name, vmi, pod }: &Shape) -> Result<Finding> {
        self.stage.play(&Write::new(Author::VirtController, Verb::Create, vmi.clone()))?;
        let due = due::vm_price(vmi, self.mode)?;
        Ok(match self.stage.engine().quote(&self.stage.proven(pod)?) {
            Verdict::Priced(price) if show(&price) == show(&due) => {
                Finding::Note(format!("{name} costs {}", show(&price)))
            }
            Verdict::Priced(price) => {
                Finding::Fault(format!("{name} costs {}, and should cost {}", show(&price), show(&due)))
            }
            Verdict::Held(why) => Finding::Fault(format!("{name} is held: {why}")),
        })
    }
}

/// Each finding, with the line that led to it.
fn replay(recording: &Recording, mode: Mode) -> Result<Vec<(usize, Finding)>> {
    let (mut replay, mut findings) = (Replay::new(mode, &recording.prelude)?, Vec::new());
    for (line, write) in &recording.writes {
        let news = replay.step(write).with_context(|| format!("{}:{line}", recording.path.display()))?;
        findings.extend(news.into_iter().map(|finding| (*line, finding)));
    }
    for (shape, line) in recording.shapes.iter().zip(1..) {
        findings.push((line, replay.price(shape).with_context(|| format!("{}:{line}", recording.path.display()))?));
    }
    Ok(findings)
}

/// Says whether no recording showed a fault.
pub fn run(paths: &[PathBuf], quiet: bool, out: &mut impl std::io::Write) -> Result<bool> {
    let recordings: Vec<Recording> =
        paths.iter().map(|path| Recording::find(path)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
    ensure!(!recordings.is_empty(), "these paths hold no recording");
    let (mut summaries, mut passed) = (Vec::new(), true);
    for mode in MODES {
        let mut failed = 0;
        for recording in &recordings {
            let mut findings = replay(recording, mode)?;
            failed += usize::from(findings.iter().any(|(_, finding)| matches!(finding, Finding::Fault(_))));
            findings.retain(|(_, finding)| !quiet || matches!(finding, Finding::Fault(_)));
            if !findings.is_empty() {
                writeln!(out, "{} in {mode:?}", recording.path.display())?;
            }
            for (line, finding) in findings {
                match finding {
                    Finding::Note(note) => writeln!(out, "{line:>5}  {}", note.escape_debug()),
                    Finding::Fault(fault) => writeln!(out, "{line:>5}  FAULT {}", fault.escape_debug()),
                }?;
            }
        }
        passed &= failed == 0;
        summaries.push(format!("{mode:?}: {} of {} files pass", recordings.len() - failed, recordings.len()));
    }
    let scenarios = recordings.iter().filter(|recording| !recording.writes.is_empty()).count();
    let writes: usize = recordings.iter().map(|recording| recording.writes.len()).sum();
    let shapes: usize = recordings.iter().map(|recording| recording.shapes.len()).sum();
    writeln!(out, "{scenarios} scenarios with {writes} writes, and {shapes} launchers\n{}", summaries.join("\n"))?;
    Ok(passed)
}
