//! `tollgate check`.

mod bad_input;
mod escapes;
mod output;
mod reading;
mod vms;
mod workloads;

use crate::common::check::*;
use crate::common::program::ROOT;
use serde_json::{Value, json};
