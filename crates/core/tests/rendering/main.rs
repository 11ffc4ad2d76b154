//! Rendering gives what CDI gives, to the byte.

mod classes;
mod clones;
mod modes;
mod profiles;
mod sizes;
mod support;
