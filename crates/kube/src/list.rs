//! Reads a list as it arrives, so that memory follows its largest object and not its length.

use crate::client::{garbled, parse};
use crate::{ApiError, Cluster};
use http::Request;
use http::header::ACCEPT;
use http_body_util::BodyExt;
use serde::Deserialize;
use tollgate_core::Name;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Position {
    pub resource_version: Name,
    pub r#continue: String,
}

/// An object or a list, of which only the position is read.
#[derive(Deserialize)]
pub(crate) struct Versioned {
    pub metadata: Position,
}

/// Parts the objects in a list's `items` from the rest of it.
#[derive(Default)]
struct Splitter {
    envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    in_items: bool,
    quoted: bool,
    escaped: bool,
}

impl Splitter {
    fn feed(&mut self, bytes: &[u8], take: &mut impl FnMut(&str)) -> Result<(), ApiError> {
        let mut from = 0;
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' => self.escaped = true,
                b'"' => self.quoted = !self.quoted,
                _ if self.quoted => {}
                b'{' | b'[' => {
                    self.depth += 1;
                    if self.depth == 2 && byte == b'[' {
                        self.envelope.extend_from_slice(&bytes[from..=at]);
                        self.in_items = true;
                    } else if self.depth == 3 && self.in_items {
                        from = at;
                    }
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.in_items && self.depth == 2 {
                        self.item.extend_from_slice(&bytes[from..=at]);
                        take(str::from_utf8(&self.item).map_err(garbled)?);
                        self.item.clear();
                    } else if self.in_items && self.depth == 1 {
                        (self.in_items, from) = (false, at);
                    }
                }
                _ => {}
            }
        }
        if !self.in_items {
            self.envelope.extend_from_slice(&bytes[from..]);
        } else if self.depth > 2 {
            self.item.extend_from_slice(&bytes[from..]);
        }
        Ok(())
    }
}

impl Cluster {
    /// Hands over the JSON of each object of one page.
    pub(crate) async fn read_page(
        &self,
        url: &str,
        accept: &str,
        mut take: impl FnMut(&str),
    ) -> Result<Position, ApiError> {
        let read = async {
            let (mut body, mut splitter) =
                (self.open(Request::get(url).header(ACCEPT, accept), Vec::new()).await?, Splitter::default());
            while let Some(frame) = body.frame().await {
                splitter.feed(&frame.map_err(ApiError::no_answer)?.into_data().unwrap_or_default(), &mut take)?;
                tokio::task::yield_now().await;
            }
            parse::<Versioned>(&splitter.envelope)
        };
        Ok(self.in_time(read).await?.metadata)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_split_wherever_its_pieces_end_and_one_that_is_cut_short_is_garbled() {
        let items = [r#"{"a":["]}\"{",{"b":"\\"}],"é":{}}"#, "{}"];
        let (listed, position) =
            (format!(r#""items":[{} , {}]"#, items[0], items[1]), r#""metadata":{"continue":"["}"#);
        for list in [format!("{{{listed},{position}}}\n"), format!("{{{position},{listed}}}")] {
            for size in 1..list.len() {
                let (mut splitter, mut found) = (Splitter::default(), Vec::new());
                for piece in list.as_bytes().chunks(size) {
                    assert!(parse::<Versioned>(&splitter.envelope).is_err() || piece == b"\n");
                    splitter.feed(piece, &mut |item| found.push(item.to_owned())).unwrap();
                }
                assert_eq!(found, items);
                assert_eq!(parse::<Versioned>(&splitter.envelope).unwrap().metadata.r#continue, "[");
            }
        }
    }
}
