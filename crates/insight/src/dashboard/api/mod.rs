//! What the page is sent. It is for the page alone, and changes with it.

mod card;
mod explain;
mod overview;
mod rows;
mod usage;

use super::board::Board;
use super::query::{BadQuery, Query};
use crate::live::Gap;
use crate::report::{ExplainError, ObjectKind, Overview};
use http::StatusCode;
use serde::Serialize;

/// Rows on a page of a list that has the screen to itself, and of one that is beside others.
const LONG: usize = 25;
const SHORT: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("there is no such view")]
    NoView,
    #[error("{0}")]
    NoObject(String),
    #[error(transparent)]
    Query(#[from] BadQuery),
    #[error(transparent)]
    Explain(#[from] ExplainError),
    #[error("{0:#}")]
    Usage(#[from] anyhow::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
}

impl Failure {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::NoView | Self::Explain(ExplainError::NotFound(_)) => StatusCode::NOT_FOUND,
            Self::NoObject(_) | Self::Query(_) => StatusCode::BAD_REQUEST,
            Self::Explain(_) | Self::Usage(_) => StatusCode::BAD_GATEWAY,
            Self::Json(_) => StatusCode::INTERNAL_SERVER_ERROR,
        }
    }
}

/// What every view has.
#[derive(Serialize)]
struct Frame<'a, V> {
    source: String,
    opened: i64,
    stale: bool,
    notes: Vec<&'a str>,
    unseen: &'a [Gap],
    #[serde(flatten)]
    view: V,
}

/// What takes from a quota, as the page colours it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Sort {
    Vm,
    Pod,
    Claim,
}

impl Sort {
    const ALL: [Self; 3] = [Self::Vm, Self::Pod, Self::Claim];

    fn of(kind: ObjectKind) -> Self {
        match kind {
            ObjectKind::Vm | ObjectKind::Vmi => Self::Vm,
            ObjectKind::Claim | ObjectKind::DataVolume => Self::Claim,
            _ => Self::Pod,
        }
    }
}

pub async fn answer(board: &Board, view: &str, query: &str) -> Result<Vec<u8>, Failure> {
    let (query, sample) = (Query::parse(query)?, board.latest());
    match view {
        "overview" => framed(board, &sample.overview, overview::View::of(board, &sample.overview, &query)?),
        "explain" => {
            let explanation = board.explain(&explain::subject(&query)?).await?;
            framed(board, &sample.overview, explain::View::of(board, &sample.overview, &explanation, &query)?)
        }
        "usage" => {
            framed(board, &sample.overview, usage::View::of(&*board.usage(usage::question(&query)?).await?, &query)?)
        }
        "csv" => Ok(serde_json::to_vec(&board.usage(usage::question(&query)?).await?.csv())?),
        _ => Err(Failure::NoView),
    }
}

fn framed(board: &Board, overview: &Overview, view: impl Serialize) -> Result<Vec<u8>, Failure> {
    let scope = overview.namespace.as_ref().map_or_else(|| "All namespaces".into(), |name| format!("Namespace {name}"));
    // That one comes and goes with every change, so the page marks the figures instead.
    let notes = overview.notes.iter().filter(|note| note.code != "FiguresDiffer");
    Ok(serde_json::to_vec(&Frame {
        source: format!("{scope} at {}", board.live.cluster.url.host().unwrap_or_default()),
        opened: board.opened.as_second(),
        stale: board.live.is_stale(),
        notes: notes.map(|note| note.message.as_str()).collect(),
        unseen: &overview.unseen,
        view,
    })?)
}
