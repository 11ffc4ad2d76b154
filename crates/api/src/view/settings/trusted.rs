//! Who counts as KubeVirt's or CDI's controller.

use crate::view::{decode, nullable};
use serde::Deserialize;
use tollgate_core::error::FieldError;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trusted {
    named: Vec<String>,
    /// The accounts in the controller's ClusterRoleBinding, which only a cluster administrator can write.
    /// `None` if the `TollgateConfig` names the users, and so replaces these too.
    bound: Option<Vec<String>>,
}

impl Trusted {
    pub(super) fn read(
        written: Option<Vec<String>>,
        home: &str,
        account: &str,
        own_namespace: &str,
    ) -> Result<Self, FieldError> {
        match written {
            Some(users) if users.iter().any(String::is_empty) => {
                Err(FieldError::new(format!("spec.trusted.{home}"), "a user name must not be empty"))
            }
            Some(named) => Ok(Self { named, bound: None }),
            None => {
                let named = [home, own_namespace].map(|namespace| service_account(namespace, account));
                Ok(Self { named: named.into(), bound: Some(Vec::new()) })
            }
        }
    }

    pub fn bind(&mut self, users: &[String]) {
        self.bound.iter_mut().for_each(|bound| users.clone_into(bound));
    }

    pub fn contains(&self, user: &str) -> bool {
        self.named.iter().chain(self.bound.iter().flatten()).any(|trusted| trusted == user)
    }

    pub fn users(&self) -> Vec<String> {
        let all: std::collections::BTreeSet<_> =
            self.named.iter().chain(self.bound.iter().flatten()).cloned().collect();
        all.into_iter().collect()
    }
}

fn service_account(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// The users and service accounts of a ClusterRoleBinding. A group names nobody in particular, and is left out.
pub fn bound_users(json: &str) -> Result<Vec<String>, FieldError> {
    #[derive(Deserialize)]
    struct Binding {
        #[serde(default, deserialize_with = "nullable")]
        subjects: Vec<k8s_openapi::api::rbac::v1::Subject>,
    }
    let users = decode::<Binding>(json)?.subjects.into_iter().filter_map(|subject| match subject.kind.as_str() {
        "ServiceAccount" => Some(service_account(&subject.namespace?, &subject.name)),
        "User" => Some(subject.name),
        _ => None,
    });
    Ok(users.collect())
}
