//! The webhooks for claims.

pub mod delete;
pub mod render;
pub mod reserve;

use super::review::{Denied, Request};
use tollgate_api::view::claim::ClaimView;
use tollgate_api::view::decode;

fn read_claim(json: &str, request: &Request<'_>) -> Result<ClaimView, Denied> {
    let mut claim: ClaimView = decode(json)?;
    claim.metadata.namespace = request.namespace.clone();
    Ok(claim)
}
