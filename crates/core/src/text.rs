//! Lists and durations in messages.

use std::time::Duration;

/// The most items that a message names, unless it has a reason to name fewer.
const MAX_LISTED: usize = 10;

/// The first ten items, and how many more there are. `None` if there are no items.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> Option<String> {
    list_up_to(MAX_LISTED, items, separator)
}

pub fn list_up_to<T: ToString>(most: usize, items: impl IntoIterator<Item = T>, separator: &str) -> Option<String> {
    let mut items = items.into_iter();
    let named: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    let more = match items.count() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    (!named.is_empty()).then(|| named.join(separator) + &more)
}

/// As kubectl writes an age.
pub fn span(time: Duration) -> String {
    let seconds = time.as_secs();
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86_400);
    let two = |major: u64, unit: &str, minor: u64, sub: &str| match minor {
        0 => format!("{major}{unit}"),
        _ => format!("{major}{unit}{minor}{sub}"),
    };
    match minutes {
        ..2 => format!("{seconds}s"),
        2..10 => two(minutes, "m", seconds % 60, "s"),
        10..180 => format!("{minutes}m"),
        180..480 => two(hours, "h", minutes % 60, "m"),
        480..2880 => format!("{hours}h"),
        2880..11_520 => two(days, "d", hours % 24, "h"),
        _ => format!("{days}d"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_read_as_kubectls() {
        let ages = [0, 119, 120, 135, 600, 10_799, 11_100, 30_000, 180_000, 700_000].map(Duration::from_secs).map(span);
        assert_eq!(ages, ["0s", "119s", "2m", "2m15s", "10m", "179m", "3h5m", "8h", "2d2h", "8d"]);
    }

    #[test]
    fn what_is_left_out_is_counted() {
        assert_eq!(list_up_to(2, 1..=5, ", ").as_deref(), Some("1, 2 and 3 more"));
        assert_eq!(list_up_to(2, 1..=2, ", ").as_deref(), Some("1, 2"));
        assert_eq!(list(0..0, ", "), None);
    }
}
