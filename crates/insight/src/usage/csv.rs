//! A report for spreadsheets.

use super::{Line, Report};

/// A spreadsheet would run what starts like a formula, and would make a number or a date of a name such as `007` or
/// `1e3`. An apostrophe keeps those as text.
fn text(cell: &str) -> String {
    let cell = cell.replace(char::is_control, " ");
    let is_misread = cell.trim_start().starts_with(['=', '+', '-', '@'])
        || (cell.starts_with(|c: char| c.is_ascii_digit())
            && cell.chars().all(|c| c.is_ascii_digit() || "eE.-+/".contains(c)))
        || ["true", "false"].iter().any(|word| cell.eq_ignore_ascii_case(word));
    let cell = if is_misread { format!("'{cell}") } else { cell };
    if cell.contains([',', '"', ';']) { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell }
}

impl Report {
    pub fn csv(&self) -> String {
        let line = |Line { group, resource, unit, hours, peak, reclaimable_hours, limit_hours, .. }: &Line| {
            let [peak, limit] = [peak, limit_hours].map(|figure| figure.map(|it| it.to_string()).unwrap_or_default());
            let (group, resource, unobserved) = (text(group), text(resource.as_str()), self.unobserved_hours);
            format!("{group},{resource},{unit},{hours},{peak},{reclaimable_hours},{limit},{unobserved}\n")
        };
        let head = "group,resource,unit,hours,peak,reclaimable_hours,limit_hours,unobserved_hours\n";
        self.lines.iter().map(line).fold(head.into(), |all: String, line| all + &line)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn cells_stay_text() {
        for (cell, written) in [
            ("shop", "shop"),
            ("3d-lab", "3d-lab"),
            ("=1+1", "'=1+1"),
            ("\t@SUM(A1)", "' @SUM(A1)"),
            ("007", "'007"),
            ("1e3", "'1e3"),
            ("2027-01", "'2027-01"),
            ("true", "'true"),
            ("a,\"b\"\n", "\"a,\"\"b\"\" \""),
        ] {
            assert_eq!(super::text(cell), written);
        }
    }
}
