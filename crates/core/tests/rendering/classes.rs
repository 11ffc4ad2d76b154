//! The choice of a class, and claims whose class does not exist.

use crate::support::{catalog, class, draft, make_default, modes_of, pair, volume};
use tollgate_core::Time;
use tollgate_core::object::storage::Draft;
use tollgate_core::volumes::storage::catalog::{Catalog, Class, Volume};
use tollgate_core::volumes::storage::render::Refusal;

#[test]
fn the_default_is_that_for_vms_then_the_newest_then_the_first_by_name() {
    // Name, creation time, whether it is Kubernetes' default and whether KubeVirt's.
    let (plain, general, for_vms) = (("a", 9, false, false), ("b", 2, true, false), ("c", 1, false, true));
    for (classes, archive, expected) in [
        (&[plain, general, for_vms][..], false, Some("c")),
        (&[plain, general, for_vms], true, Some("b")),
        (&[plain, general], false, Some("b")),
        (&[plain, for_vms], true, None),
        (&[plain], false, None),
        (&[general, ("d", 3, true, false)], false, Some("d")),
        (&[general, ("d", 2, true, false)], false, Some("b")),
        (&[for_vms, ("d", 2, false, true), ("e", 2, false, true)], false, Some("d")),
    ] {
        let mut catalog = Catalog::default();
        for &(name, created, default, default_for_vms) in classes {
            catalog
                .classes
                .insert(name.into(), Class { created: Time(created), default, default_for_vms, ..class("") });
        }
        let rendered = catalog.render(&Draft { archive, ..draft(None, "RWO/F", "1Gi") }).unwrap();
        assert_eq!(rendered.class.as_deref(), expected, "{classes:?}, archive: {archive}");
    }
}

#[test]
fn a_given_name_is_never_replaced() {
    let mut catalog = catalog(&[("usual", "RWX/B"), ("other", "RWO/F")]);
    make_default(&mut catalog, "usual");
    for name in ["other", "unknown", ""] {
        assert_eq!(catalog.render(&draft(Some(name), "RWO/", "1Gi")).unwrap().class.as_deref(), Some(name));
    }
}

#[test]
fn with_no_class_access_modes_must_be_given() {
    let mut catalog = catalog(&[("not-default", "RWX/B")]);
    catalog.set_volume(&"classless".into(), Some(volume("", "RWX/F", "1Gi")));
    assert_eq!(modes_of(&catalog, &draft(None, "/", "1Gi")), Err(Refusal::NoClass));
    assert_eq!(modes_of(&catalog, &draft(None, "RWX/", "1Gi")), Ok(pair("RWX/")));
    assert_eq!(modes_of(&catalog, &draft(Some(""), "/", "1Gi")), Ok(pair("RWX/F")));
}

#[test]
fn an_unknown_class_takes_its_modes_from_a_volume_that_suits() {
    let files = || volume("manual", "RWO+ROX/F", "1Gi");
    for (offered, given, request, expected) in [
        (files(), "/", "1Gi", Some("RWO+ROX/F")),
        (files(), "ROX/", "1Gi", Some("ROX/F")),
        (files(), "RWO+RWX/", "1Gi", Some("RWO+RWX/")),
        (files(), "/", "1073741825", None),
        (files(), "/B", "1Gi", None),
        (Volume { available: false, ..files() }, "/", "1Gi", None),
        (volume("another", "RWO/F", "1Gi"), "/", "1Gi", None),
        (volume("manual", "RWO/B", "1Gi"), "/B", "1Gi", Some("RWO/B")),
        // An unset mode searches as Filesystem.
        (volume("manual", "RWO/B", "1Gi"), "/", "1Gi", None),
    ] {
        let mut catalog = Catalog::default();
        catalog.set_volume(&"only".into(), Some(offered.clone()));
        let expected = expected.map(pair).ok_or(Refusal::UnknownClass("manual".into()));
        assert_eq!(modes_of(&catalog, &draft(Some("manual"), given, request)), expected, "{given} from {offered:?}");
    }
}

#[test]
fn a_volume_that_is_taken_or_gone_no_longer_suits() {
    let (mut catalog, claim) = (Catalog::default(), draft(Some("manual"), "/", "2Gi"));
    let large = volume("manual", "RWO/F", "2Gi");
    catalog.set_volume(&"small".into(), Some(volume("manual", "RWO/F", "1Gi")));
    for later in [Some(Volume { available: false, ..large.clone() }), None] {
        catalog.set_volume(&"large".into(), Some(large.clone()));
        assert_eq!(modes_of(&catalog, &claim), Ok(pair("RWO/F")));
        catalog.set_volume(&"large".into(), later);
        assert_eq!(modes_of(&catalog, &claim), Err(Refusal::UnknownClass("manual".into())));
    }
}
