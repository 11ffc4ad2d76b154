//! Access modes and the volume mode, from the class's profile.

use crate::support::{catalog, draft, modes_of, pair};
use tollgate_core::object::storage::Draft;
use tollgate_core::volumes::storage::render::Refusal;

const USUAL: &str = "RWX/B RWO/B RWO/F";

#[test]
fn what_is_missing_comes_from_the_first_set_that_suits() {
    for (sets, given, expected) in [
        (USUAL, "/", "RWX/B"),
        ("RWO+ROX/F RWX/B", "/", "RWO+ROX/F"),
        (USUAL, "/F", "RWO/F"),
        (USUAL, "/B", "RWX/B"),
        ("RWX/B /F RWO+ROX/F RWX/F", "/F", "RWO+ROX/F"),
        (USUAL, "RWO/", "RWO/B"),
        (USUAL, "ROX/", "ROX/"),
        // One shared access mode is enough, and the profile's order decides, not the claim's.
        ("RWX/B RWO/F", "ROX+RWO/", "ROX+RWO/F"),
        ("RWX/B RWO/F", "RWO+RWX/", "RWO+RWX/B"),
        ("", "RWO/", "RWO/"),
        (USUAL, "RWX/F", "RWX/F"),
        ("", "RWOP/B", "RWOP/B"),
    ] {
        let rendered = modes_of(&catalog(&[("fast", sets)]), &draft(Some("fast"), given, "1Gi"));
        assert_eq!(rendered, Ok(pair(expected)), "{given} with {sets}");
    }
}

#[test]
fn access_modes_that_no_set_gives_are_refused() {
    for (sets, given, detail) in [
        ("", "/", ""),
        // Later sets are not tried.
        ("/B RWO/F", "/", ""),
        ("RWX/B", "/F", " for volume mode Filesystem"),
        ("RWX/F /B", "/B", " for volume mode Block"),
    ] {
        let rendered = modes_of(&catalog(&[("fast", sets)]), &draft(Some("fast"), given, "1Gi"));
        assert_eq!(rendered, Err(Refusal::NoModes("fast".into(), detail)), "{given} with {sets}");
    }
}

#[test]
fn only_a_complete_claim_does_without_a_profile() {
    let mut catalog = catalog(&[("new", USUAL), ("other", USUAL)]);
    catalog.profiles.remove("new");
    let render = |given| modes_of(&catalog, &draft(Some("new"), given, "1Gi"));
    for given in ["/", "/F", "RWO/"] {
        assert_eq!(render(given), Err(Refusal::NoProfile("new".into())), "{given}");
    }
    assert_eq!(render("RWO/F"), Ok(pair("RWO/F")));
}

#[test]
fn an_archive_needs_a_file_system() {
    let catalog = catalog(&[("fast", USUAL)]);
    for (given, expected) in [
        ("/", Ok(pair("RWO/F"))),
        ("RWX/", Ok(pair("RWX/F"))),
        ("/F", Ok(pair("RWO/F"))),
        ("/B", Err(Refusal::ArchiveOnBlock)),
        ("RWO/B", Err(Refusal::ArchiveOnBlock)),
    ] {
        let archive = Draft { archive: true, ..draft(Some("fast"), given, "1Gi") };
        assert_eq!(modes_of(&catalog, &archive), expected, "{given}");
    }
}
