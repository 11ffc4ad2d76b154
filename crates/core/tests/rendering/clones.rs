//! The size of a clone that states none.

use crate::support::{amount, catalog, draft, make_default, overheads};
use tollgate_core::Amount;
use tollgate_core::object::storage::Draft;
use tollgate_core::volumes::storage::render::{CloneSource, Refusal};

const REQUEST: &str = "1Gi";
const CAPACITY: &str = "2Gi";

fn bound(class: Option<&str>, modes: &str) -> CloneSource {
    CloneSource { draft: draft(class, modes, REQUEST), capacity: Some(amount(CAPACITY)) }
}

fn size(source: &CloneSource, class: &str, modes: &str, host_assisted: bool) -> Result<Option<Amount>, Refusal> {
    let mut catalog = catalog(&[("usual", "RWX/B"), ("other", "RWX/B")]);
    make_default(&mut catalog, "usual");
    catalog.cdi = overheads("0.06", &[]);
    let target = catalog.render(&Draft { copied: true, request: None, ..draft(Some(class), modes, "0") })?;
    catalog.clone_size(&target, host_assisted, source)
}

#[test]
fn a_like_source_gives_its_request_and_any_other_its_capacity() {
    for (source, class, modes, expected) in [
        (bound(Some("usual"), "RWO/F"), "usual", "RWX/F", Some(REQUEST)),
        (bound(Some("usual"), "RWO/B"), "usual", "/", Some(REQUEST)),
        (bound(Some("usual"), "RWO/F"), "usual", "ROX/", Some(REQUEST)),
        (bound(None, "RWO/F"), "usual", "RWO/F", Some(REQUEST)),
        (bound(None, "RWO/F"), "other", "RWO/F", Some(CAPACITY)),
        (bound(Some("usual"), "RWO/F"), "other", "RWO/F", Some(CAPACITY)),
        (bound(Some("usual"), "RWO/B"), "usual", "RWO/F", Some(CAPACITY)),
        (CloneSource { capacity: None, ..bound(Some("usual"), "RWO/B") }, "other", "RWO/B", Some(REQUEST)),
        (bound(Some("usual"), "RWO/F"), "unknown", "RWO/F", None),
    ] {
        assert_eq!(size(&source, class, modes, false), Ok(expected.map(amount)), "{class} {modes} from {source:?}");
    }
}

#[test]
fn a_source_whose_class_is_gone_is_refused() {
    assert_eq!(size(&bound(Some("gone"), "RWO/F"), "usual", "RWO/F", false), Err(Refusal::SourceClassMissing));
}

#[test]
fn only_a_host_assisted_copy_of_an_image_file_to_a_block_volume_is_refused() {
    let (image, block) = (bound(Some("usual"), "RWO/F"), bound(Some("usual"), "RWO/B"));
    let archive = CloneSource { draft: Draft { archive: true, ..image.draft.clone() }, ..image.clone() };
    assert_eq!(size(&image, "other", "RWO/B", true), Err(Refusal::ImageSizeUnknown));
    for (source, modes, host_assisted) in
        [(&image, "RWO/B", false), (&image, "RWO/F", true), (&block, "RWO/B", true), (&archive, "RWO/B", true)]
    {
        assert_eq!(size(source, "other", modes, host_assisted), Ok(Some(amount(CAPACITY))), "{modes} from {source:?}");
    }
}
