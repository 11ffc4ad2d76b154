//! Lists in messages.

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_left_out_is_counted() {
        assert_eq!(list_up_to(2, 1..=5, ", ").as_deref(), Some("1, 2 and 3 more"));
        assert_eq!(list_up_to(2, 1..=2, ", ").as_deref(), Some("1, 2"));
        assert_eq!(list(0..0, ", "), None);
    }
}
