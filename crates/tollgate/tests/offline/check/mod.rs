//! `tollgate check`.

mod bad_input;
mod devices;
mod escapes;
mod groups;
mod launchers;
mod output;
mod pipeline;
mod reading;
mod sharing;
mod vms;
mod workloads;

use crate::common::check::*;
use crate::common::program::ROOT;
use serde_json::{Value, json};
