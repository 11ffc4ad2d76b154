//! This version beside the last release.

mod golden;
mod upgrade;

pub fn add(plans: &mut crate::Plans) {
    golden::add(plans);
    upgrade::add(plans);
}
