//! The objects that Tollgate makes for a quota: its managed quota and its copies.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::Serialize;
use serde::de::IgnoredAny;
use tollgate_api::crd::quota::ClusterQuotaStatus;
use tollgate_api::kind::Kind;
use tollgate_api::names::MANAGED_LABEL;
use tollgate_api::view::meta::Meta;
use tollgate_api::view::quota::QuotaView;
use tollgate_core::Version;
use tollgate_kube::{ApiError, Cluster};

pub struct Derived<'a, Spec> {
    pub kind: Kind,
    pub namespace: &'a str,
    pub name: &'a str,
    pub owner: &'a QuotaView,
    pub spec: Spec,
    pub status: Option<&'a ClusterQuotaStatus>,
}

pub fn is_labelled(meta: &Meta) -> bool {
    meta.label(MANAGED_LABEL) == Some("true")
}

impl<Spec: Serialize> Derived<'_, Spec> {
    /// Replaces the object of this version, or with none creates it.
    pub async fn write(self, cluster: &Cluster, version: Option<Version>) -> Result<(), ApiError> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Object<'a, Spec> {
            api_version: String,
            kind: &'a str,
            metadata: ObjectMeta,
            spec: Spec,
            #[serde(skip_serializing_if = "Option::is_none")]
            status: Option<&'a ClusterQuotaStatus>,
        }
        let Self { kind, namespace, name, owner, spec, status } = self;
        let owner_kind = Kind::from(owner.quota.key.kind);
        let owner = OwnerReference {
            api_version: owner_kind.api_version(),
            kind: owner_kind.kind.into(),
            name: owner.meta.name.to_string(),
            uid: owner.meta.uid.into(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        let metadata = ObjectMeta {
            name: Some(name.into()),
            resource_version: version.map(|version| version.to_string()),
            labels: Some([(MANAGED_LABEL.into(), "true".into())].into()),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        };
        let object = Object { api_version: kind.api_version(), kind: kind.kind, metadata, spec, status };
        match version {
            Some(_) => cluster.replace::<IgnoredAny>(&kind.path(namespace, name), &object).await.map(drop),
            None => cluster.create::<IgnoredAny>(kind, namespace, &object).await.map(drop),
        }
    }
}
