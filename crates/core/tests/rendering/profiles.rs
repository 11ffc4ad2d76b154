//! Where a class's profile comes from.

use crate::support::{class, draft, overheads, profile, size_of, volume};
use tollgate_core::volumes::storage::catalog::{Catalog, Origin, Overhead, Override, Volume};

const HITACHI: &str = "hspc.csi.hitachi.com";
const ITS_SETS: &str = "RWX/B RWO/B RWO/F";

fn one_class(provisioner: &str) -> Catalog {
    let mut catalog = Catalog::default();
    catalog.classes.insert("fast".into(), class(provisioner));
    catalog
}

fn overriding(sets: &str, minimum: Option<&str>) -> Override {
    Override { profile: profile(sets, minimum), overhead: None }
}

#[test]
fn without_cdi_the_table_decides_and_an_override_replaces_what_it_sets() {
    for (provisioner, own, expected, origin) in [
        (HITACHI, None, profile(ITS_SETS, Some("1Gi")), Origin::Table(HITACHI)),
        (HITACHI, Some(overriding("RWO/F", None)), profile("RWO/F", Some("1Gi")), Origin::Override),
        (HITACHI, Some(overriding("", Some("8Gi"))), profile(ITS_SETS, Some("8Gi")), Origin::Table(HITACHI)),
        ("example.com/unknown", None, profile("", None), Origin::Unknown),
        ("example.com/unknown", Some(overriding("RWX/F", None)), profile("RWX/F", None), Origin::Override),
    ] {
        let mut catalog = one_class(provisioner);
        catalog.overrides.extend(own.clone().map(|own| ("fast".into(), own)));
        assert_eq!(catalog.profile("fast"), Some((expected, origin)), "{provisioner} with {own:?}");
    }
}

#[test]
fn a_storage_profile_outranks_the_table_and_overrides() {
    let mut catalog = one_class(HITACHI);
    catalog.overrides.insert("fast".into(), overriding("RWO/F", Some("8Gi")));
    catalog.profiles.insert("fast".into(), profile("ROX/B", None));
    assert_eq!(catalog.profile("fast"), Some((profile("ROX/B", None), Origin::Cdi)));
}

#[test]
fn once_cdi_keeps_profiles_only_an_override_stands_in_for_a_missing_one() {
    let mut catalog = one_class(HITACHI);
    catalog.profiles.insert("other".into(), profile("RWO/F", None));
    assert_eq!(catalog.profile("fast"), None);
    catalog.overrides.insert("fast".into(), overriding("RWO/F", None));
    assert_eq!(catalog.profile("fast"), Some((profile("RWO/F", Some("1Gi")), Origin::Override)));
}

#[test]
fn a_class_with_no_provisioner_offers_what_its_volumes_do() {
    let mut catalog = one_class("kubernetes.io/no-provisioner");
    for (name, volume) in [
        ("a", volume("fast", "RWO+ROX/F", "1Gi")),
        ("b", Volume { available: false, ..volume("fast", "RWO/B", "1Gi") }),
        ("c", volume("fast", "RWO/F", "1Gi")),
        ("d", volume("other", "RWX/F", "1Gi")),
    ] {
        catalog.set_volume(&name.into(), Some(volume));
    }
    assert_eq!(catalog.profile("fast"), Some((profile("RWO/B RWO/F ROX/F", None), Origin::Volumes)));
    catalog.set_volume(&"a".into(), None);
    assert_eq!(catalog.profile("fast"), Some((profile("RWO/B RWO/F", None), Origin::Volumes)));
}

#[test]
fn an_override_gives_the_overhead_only_where_cdi_gives_none() {
    let (mut catalog, claim) = (one_class(HITACHI), draft(Some("fast"), "/F", "1Gi"));
    assert_eq!(size_of(&catalog, &claim), "1073741824");
    catalog.overrides.insert("fast".into(), Override { overhead: Overhead::parse("0.5"), ..Override::default() });
    assert_eq!(size_of(&catalog, &claim), "1610612736");
    catalog.cdi = overheads("0.06", &[]);
    assert_eq!(size_of(&catalog, &claim), "1138166334");
}
