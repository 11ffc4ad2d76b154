//! Alignment, overhead and the minimum size.

use crate::support::{catalog, draft, make_default, overheads, profile, size_of};
use tollgate_core::object::storage::Draft;
use tollgate_core::volumes::storage::catalog::{CdiConfig, Overhead};
use tollgate_core::volumes::storage::render::Refusal;

#[test]
fn sizes_are_those_of_cdi() {
    for (request, modes, overhead, minimum, expected) in [
        ("1Mi", "RWO/F", "0.06", None, "1111491"),
        ("1048577", "RWO/F", "0.06", None, "2222982"),
        ("1G", "RWO/F", "0.06", None, "1060361995"),
        ("1G", "RWO/B", "0.06", None, "1G"),
        ("1G", "RWO/F", "0", None, "1000341504"),
        ("1Gi", "RWO/F", "0.06", None, "1138166334"),
        ("1Gi", "RWO/F", "0.055", None, "1132797625"),
        ("10Gi", "RWO/F", "0.06", None, "11381663335"),
        ("10Gi", "RWO/B", "0.06", None, "10737418240"),
        // Exact arithmetic gives one byte less.
        ("50Gi", "RWO/F", "0.1", None, "59055800321"),
        ("1Gi", "RWO/F", "1", None, "2147483648"),
        // A volume mode that stays unset is stored as Filesystem.
        ("1Gi", "ROX/", "0.06", None, "1138166334"),
        ("1Gi", "/", "0.06", None, "1073741824"),
        ("1Gi", "RWO/F", "0.06", Some("4Gi"), "4Gi"),
        ("1Gi", "RWO/B", "0.06", Some("4Gi"), "4Gi"),
        // The minimum is compared with the size after overhead.
        ("1000Mi", "RWO/F", "0.06", Some("1Gi"), "1111490560"),
        ("4Gi", "RWO/B", "0.06", Some("4Gi"), "4294967296"),
    ] {
        let mut catalog = catalog(&[("fast", "")]);
        catalog.profiles.insert("fast".into(), profile("RWX/B RWO/F", minimum));
        catalog.cdi = overheads(overhead, &[]);
        let size = size_of(&catalog, &draft(Some("fast"), modes, request));
        assert_eq!(size, expected, "{request} {modes} with overhead {overhead} and minimum {minimum:?}");
    }
}

#[test]
fn the_overhead_is_that_of_the_class_then_the_global_one() {
    let (none, global, usual, own) = ("1073741824", "1138166334", "1610612736", "1342177280");
    let configured = || overheads("0.06", &[("usual", "0.5"), ("own", "0.25")]);
    for (config, has_default, class, expected) in [
        (configured(), true, Some("own"), own),
        (configured(), true, Some("unlisted"), global),
        (configured(), true, Some("unknown"), usual),
        (configured(), true, None, usual),
        (configured(), false, Some("unknown"), global),
        (configured(), false, None, global),
        (configured(), true, Some(""), none),
        (Some(CdiConfig::default()), true, Some("own"), none),
        (None, true, Some("own"), none),
    ] {
        let mut catalog = catalog(&[("usual", ""), ("own", ""), ("unlisted", "")]);
        catalog.cdi = config;
        if has_default {
            make_default(&mut catalog, "usual");
        }
        assert_eq!(size_of(&catalog, &draft(class, "RWO/F", "1Gi")), expected, "{class:?} in {catalog:?}");
    }
}

#[test]
fn an_overhead_has_at_most_three_decimals_and_is_at_most_one() {
    for (text, expected) in [("0", 0.0), ("1", 1.0), ("0.1", 0.1), ("0.055", 0.055), ("0.999", 0.999)] {
        assert_eq!(Overhead::parse(text).map(Overhead::as_f64), Some(expected));
    }
    for text in ["", "1.001", "2", "-0.1", "0.0555", "60m", "6e-2", "6%"] {
        assert_eq!(Overhead::parse(text), None, "{text}");
    }
}

#[test]
fn a_request_that_is_missing_or_out_of_range_is_refused() {
    let mut catalog = catalog(&[("fast", "")]);
    catalog.profiles.insert("fast".into(), profile("", Some("4Gi")));
    catalog.cdi = overheads("1", &[]);
    for modes in ["RWO/F", "RWO/B"] {
        let sized = |request| draft(Some("fast"), modes, request);
        assert_eq!(catalog.render(&Draft { request: None, ..sized("0") }), Err(Refusal::NoSize));
        for request in ["1048575", "0", "-1Gi"] {
            assert_eq!(catalog.render(&sized(request)), Err(Refusal::TooSmall), "{request} {modes}");
        }
    }
    for request in ["4Ei", "8Ei", "1e30"] {
        assert_eq!(catalog.render(&draft(Some("fast"), "RWO/F", request)), Err(Refusal::TooLarge), "{request}");
    }
}

#[test]
fn a_clone_or_a_restore_gets_modes_but_neither_overhead_nor_the_minimum() {
    let mut catalog = catalog(&[("fast", "")]);
    catalog.profiles.insert("fast".into(), profile("RWO/F", Some("4Gi")));
    catalog.cdi = overheads("0.06", &[]);
    let copy = |request| Draft { copied: true, ..draft(Some("fast"), "/", request) };
    for copy in [copy("1Gi"), copy("1"), Draft { request: None, ..copy("0") }] {
        let rendered = catalog.render(&copy).unwrap();
        assert_eq!((rendered.size, rendered.access.len()), (None, 1), "{copy:?}");
    }
}
