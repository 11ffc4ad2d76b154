//! Which objects to list or watch, and listing them in pages.

use crate::client::{JSON, METADATA_LIST};
use crate::{ApiError, Cluster};
use tollgate_api::kind::{Kind, escape};
use tollgate_api::kinds::row::{Home, Row};
use tollgate_core::Name;
use tollgate_core::Version;

/// The API server holds a page whole, and each must arrive within the deadline of one call.
pub(crate) const PAGE: usize = 250;

#[derive(Clone, Debug)]
pub struct Source {
    pub kind: Kind,
    pub namespace: Name,
    pub name: Name,
    /// A field selector, for a source with no name.
    pub fields: &'static str,
    pub labels: &'static str,
    pub metadata_only: bool,
    /// Its CRD may be absent, which counts as there being no objects.
    pub optional: bool,
}

impl Source {
    pub fn of(kind: Kind) -> Self {
        Self {
            kind,
            namespace: Name::default(),
            name: Name::default(),
            fields: "",
            labels: "",
            metadata_only: false,
            optional: false,
        }
    }

    /// What a row says, in one namespace or with an empty name in all.
    pub fn of_row(row: &Row, namespace: &str, own_namespace: &str) -> Self {
        let namespace = match row.home {
            Home::Cluster => "",
            Home::AnyNamespace => namespace,
            Home::OwnNamespace => own_namespace,
        };
        let Row { kind, name, fields, labels, metadata_only, optional, .. } = *row;
        Self { kind, namespace: namespace.into(), name: name.into(), fields, labels, metadata_only, optional }
    }

    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    pub fn metadata(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    pub fn matching(self, fields: &'static str) -> Self {
        Self { fields, ..self }
    }

    pub(crate) fn list_format(&self) -> &'static str {
        if self.metadata_only { METADATA_LIST } else { JSON }
    }

    pub(crate) fn url(&self, query: &str) -> String {
        let selector = match (self.name.as_str(), self.fields) {
            ("", "") => String::new(),
            ("", fields) => format!("&fieldSelector={}", escape(fields)),
            (name, _) => format!("&fieldSelector=metadata.name%3D{}", escape(name)),
        };
        let labels =
            if self.labels.is_empty() { String::new() } else { format!("&labelSelector={}", escape(self.labels)) };
        format!("{}?{query}{selector}{labels}", self.kind.path(&self.namespace, ""))
    }

    pub(crate) fn page_url(&self, limit: usize, from: &str) -> String {
        self.url(&format!("limit={limit}&continue={}", escape(from)))
    }
}

impl Cluster {
    /// Lists a kind page by page, and hands over each object's JSON.
    pub async fn for_each(&self, kind: Kind, take: impl FnMut(&str)) -> Result<(), ApiError> {
        self.for_each_of(&Source::of(kind), take).await
    }

    /// Fails as a list would, and reads next to nothing.
    pub async fn probe(&self, source: &Source) -> Result<(), ApiError> {
        self.fetch(&source.page_url(1, ""), METADATA_LIST).await.map(drop)
    }

    pub async fn for_each_of(&self, source: &Source, take: impl FnMut(&str)) -> Result<(), ApiError> {
        self.read_list(source, take).await.map(drop)
    }

    /// Returns the version of the list.
    pub(crate) async fn read_list(&self, source: &Source, mut take: impl FnMut(&str)) -> Result<Version, ApiError> {
        let mut from = String::new();
        loop {
            let page = self.read_page(&source.page_url(PAGE, &from), source.list_format(), &mut take).await?;
            if page.r#continue.is_empty() {
                return Ok(Version::parse(&page.resource_version));
            }
            from = page.r#continue;
        }
    }
}
