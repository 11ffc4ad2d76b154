//! Actors that make the API calls of components that the sandbox does not run, each under its identity.

pub(crate) mod cdi;
mod crd;
pub(crate) mod kubevirt;
pub(crate) mod node;
mod openshift;
mod profiles;
pub(crate) mod provisioner;

pub(crate) fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
