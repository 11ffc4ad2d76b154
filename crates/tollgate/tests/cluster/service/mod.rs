//! `tollgate run` as a program: what it installs, keeps right and refuses.

mod bad_input;
mod certificates;
mod idle;
mod install;
mod load;
mod startup;
