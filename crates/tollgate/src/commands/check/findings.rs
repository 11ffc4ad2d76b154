//! A report as a list of findings with places, in the forms that CI systems show beside the code.

use crate::terminal::clean;
use serde_json::{Value, json};
use tollgate_insight::check::{BadInput, InputObject, Outcome, Place, Report, Stopped};

pub struct Finding {
    /// It makes the check fail.
    pub fails: bool,
    code: &'static str,
    place: Option<Place>,
    message: String,
}

/// What makes a check fail besides work that does not fit.
#[derive(Clone, Copy)]
pub struct Rules {
    pub strict: bool,
    pub allow_unpriced: bool,
}

impl From<&anyhow::Error> for Finding {
    fn from(error: &anyhow::Error) -> Self {
        let (place, message) = match error.downcast_ref() {
            Some(BadInput { place, cause }) => (Some(place.clone()), cause.clone()),
            None => (None, format!("{error:#}")),
        };
        Self { fails: true, code: "BadInput", place, message }
    }
}

pub fn of(report: &Report, Rules { strict, allow_unpriced }: Rules) -> Vec<Finding> {
    let about = |fails, code, it: &InputObject, what: &str| {
        let message = format!("{}/{} in {}: {what}", it.kind, it.name, it.namespace);
        Finding { fails, code, place: Some(it.place.clone()), message }
    };
    let stopped = |fails, but: &str, stop: &Stopped| {
        let fate = if stop.outcome == Outcome::Waits { "wait" } else { "be refused" };
        let count = super::text::count(stop.count, super::text::noun(stop.part));
        about(fails, stop.code, &stop.subject, &format!("{count} would {fate}{but}: {}", stop.reason))
    };
    let mut all = Vec::from_iter(report.waiting.iter().map(|stop| stopped(true, "", stop)));
    all.extend(report.audited.iter().map(|stop| stopped(false, ", but for audit mode", stop)));
    all.extend(
        report
            .unpriced
            .iter()
            .map(|it| about((it.limited || strict) && !allow_unpriced, "NotPriced", &it.subject, &it.reason)),
    );
    all.extend(
        report
            .uncovered
            .iter()
            .filter(|_| strict)
            .map(|it| about(true, "NotCovered", it, "no enforced quota counts it")),
    );
    let warnings = report.warnings.iter().cloned();
    all.extend(warnings.map(|it| Finding { fails: strict, code: "Warning", place: it.place, message: it.message }));
    all
}

impl Finding {
    fn level(&self) -> &'static str {
        if self.fails { "error" } else { "warning" }
    }

    /// `None` for what came from a pipe or from a cluster.
    fn file(&self) -> Option<(&str, Option<usize>)> {
        let place = self.place.as_ref().filter(|place| std::path::Path::new(&*place.file).exists())?;
        Some((place.file.trim_start_matches("./"), place.line))
    }

    /// With its place, if that is no file.
    fn text(&self) -> String {
        let place = self.place.as_ref().filter(|_| self.file().is_none());
        clean(&place.map_or_else(|| self.message.clone(), |place| format!("{place}: {}", self.message)))
    }
}

/// One workflow command each.
pub fn github(findings: &[Finding]) -> Vec<String> {
    let command = |finding: &Finding| {
        let place = finding.file().map(|(file, line)| {
            let file = clean(file).replace('%', "%25").replace(':', "%3A").replace(',', "%2C");
            format!("file={file},{}", line.map(|line| format!("line={line},")).unwrap_or_default())
        });
        let (level, place) = (finding.level(), place.unwrap_or_default());
        format!("::{level} {place}title={}::{}", finding.code, finding.text().replace('%', "%25"))
    };
    findings.iter().map(command).collect()
}

pub fn sarif(findings: &[Finding]) -> Value {
    let result = |finding: &Finding| {
        let location = finding.file().map(|(file, line)| {
            let uri = Vec::from_iter(file.split('/').map(tollgate_api::kind::escape)).join("/");
            json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.unwrap_or(1)}}})
        });
        // Brackets would make a link of a user's text, and braces a placeholder.
        let text = finding.text().replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
        json!({"ruleId": finding.code, "level": finding.level(), "message": {"text": text}, "locations": location.as_slice()})
    };
    let codes = std::collections::BTreeSet::from_iter(findings.iter().map(|finding| finding.code));
    let rules = Vec::from_iter(codes.into_iter().map(|code| json!({"id": code})));
    let driver = json!({"name": "tollgate", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": Vec::from_iter(findings.iter().map(result))}]})
}
