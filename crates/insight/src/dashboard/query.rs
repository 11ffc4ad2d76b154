//! What the page asks for: a search, and a page of each list.

use serde::Serialize;
use std::collections::HashMap;

const MAX_LENGTH: usize = 4096;
const MAX_WORDS: usize = 16;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadQuery {
    #[error("the query is longer than {MAX_LENGTH} bytes")]
    TooLong,
    #[error("a search has at most {MAX_WORDS} words")]
    TooManyWords,
    #[error("the query is not percent-encoded UTF-8")]
    Encoding,
    #[error("the page of `{0}` is not a number")]
    Page(&'static str),
}

/// The parameters of a request.
pub struct Query {
    values: HashMap<String, String>,
    /// Of the parameter `q`, in lower case.
    words: Vec<String>,
}

/// One page of a list. Pages count from 1.
#[derive(Debug, PartialEq, Serialize)]
pub struct Page<T> {
    pub items: Vec<T>,
    pub total: usize,
    pub page: usize,
    pub size: usize,
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        let Self { items, total, page, size } = self;
        Page { items: items.into_iter().map(convert).collect(), total, page, size }
    }
}

impl Query {
    pub fn parse(query: &str) -> Result<Self, BadQuery> {
        if query.len() > MAX_LENGTH {
            return Err(BadQuery::TooLong);
        }
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let values: Option<HashMap<_, _>> = pairs.map(|(name, value)| Some((decode(name)?, decode(value)?))).collect();
        let values = values.ok_or(BadQuery::Encoding)?;
        let words: Vec<_> = values.get("q").iter().flat_map(|q| q.split_whitespace()).map(str::to_lowercase).collect();
        if words.len() > MAX_WORDS { Err(BadQuery::TooManyWords) } else { Ok(Self { values, words }) }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_search(&self) -> bool {
        !self.words.is_empty()
    }

    /// Whether the parameter `in` names just this namespace, or none.
    pub fn covers(&self, namespace: &str) -> bool {
        self.get("in").is_none_or(|only| only == namespace)
    }

    /// Whether each word of the search is in the text, which is not made unless there is a search.
    pub fn matches(&self, text: impl FnOnce() -> String) -> bool {
        !self.is_search() || {
            let text = text().to_lowercase();
            self.words.iter().all(|word| text.contains(word))
        }
    }

    /// The page that the parameter `list` names, or the last if the list has become too short for that.
    pub fn page<T>(&self, list: &'static str, size: usize, all: impl Iterator<Item = T>) -> Result<Page<T>, BadQuery> {
        let wanted: usize = self.get(list).map_or(Ok(1), str::parse).map_err(|_| BadQuery::Page(list))?;
        let all: Vec<T> = all.collect();
        let total = all.len();
        let page = wanted.min(total.div_ceil(size)).max(1);
        Ok(Page { items: all.into_iter().skip((page - 1) * size).take(size).collect(), total, page, size })
    }
}

fn decode(text: &str) -> Option<String> {
    let mut bytes = text.bytes();
    let mut decoded = Vec::new();
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        decoded.push(match byte {
            b'+' => b' ',
            b'%' => u8::try_from(digit()? * 16 + digit()?).ok()?,
            other => other,
        });
    }
    String::from_utf8(decoded).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_needs_every_word_in_any_case() {
        let query = Query::parse("q=WEB+caf%C3%A9").unwrap();
        assert!(query.matches(|| "Café/web-1".into()));
        assert!(!query.matches(|| "web-1".into()));
        assert!(Query::parse("q=+").unwrap().matches(|| unreachable!()));
    }

    #[test]
    fn a_page_past_the_end_is_the_last() {
        let page = |query, length| Query::parse(query).unwrap().page("n", 2, 0..length).map(|page| page.items);
        assert_eq!(page("", 5), Ok(vec![0, 1]));
        assert_eq!(page("n=0", 5), Ok(vec![0, 1]));
        assert_eq!(page("n=2", 5), Ok(vec![2, 3]));
        assert_eq!(page("n=4000000000", 5), Ok(vec![4]));
        assert_eq!(page("n=3", 0), Ok(vec![]));
        assert_eq!(page("n=-1", 5), Err(BadQuery::Page("n")));
    }

    #[test]
    fn bad_queries_are_named() {
        for query in ["q=%", "q=%4", "q=%zz", "q=%ff"] {
            assert_eq!(Query::parse(query).err(), Some(BadQuery::Encoding), "{query}");
        }
        assert_eq!(Query::parse(&format!("q={}", "a+".repeat(17))).err(), Some(BadQuery::TooManyWords));
        assert_eq!(Query::parse(&"a".repeat(4097)).err(), Some(BadQuery::TooLong));
    }
}
