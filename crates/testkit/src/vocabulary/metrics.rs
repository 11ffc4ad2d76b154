//! Reads Prometheus' text format.

/// One scrape.
#[derive(Clone, Debug)]
pub struct Metrics {
    pub text: String,
}

impl From<String> for Metrics {
    fn from(text: String) -> Self {
        Self { text }
    }
}

impl Metrics {
    /// The sum of the series called `name` that have all of `labels`, if there are any.
    pub fn get(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let wanted: Vec<_> = labels.iter().map(|(key, value)| format!(",{key}=\"{value}\"")).collect();
        let sample = |line: &str| {
            let rest = line.strip_prefix(name)?;
            let (have, value) = match rest.strip_prefix('{') {
                Some(rest) => rest.rsplit_once('}')?,
                None => ("", rest.strip_prefix(' ')?),
            };
            let have = format!(",{have}");
            let value = value.split_whitespace().next()?.parse::<f64>().ok()?;
            wanted.iter().all(|label| have.contains(label)).then_some(value)
        };
        self.text.lines().filter_map(sample).reduce(|a, b| a + b)
    }

    /// As [`Metrics::get`], for counters, which are absent until they first count.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.get(name, labels).unwrap_or(0.0)
    }
}
