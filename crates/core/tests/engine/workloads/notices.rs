//! The order of the queue, and what it tells those who wait.

use super::*;
use crate::support::{cluster_quota, uid};
use tollgate_core::Time;
use tollgate_core::action::ActionKind;
use tollgate_core::ids::ObjectRef;
use tollgate_core::object::scopes::Scopes;
use tollgate_core::settings::Queueing;

#[test]
fn only_the_listed_classes_count_and_by_default_none_of_the_systems() {
    let of_class = |class: &str, priority| Pod {
        priority,
        scopes: Scopes { class: Some(class.into()), ..Scopes::default() },
        ..plain(1)
    };
    for (listed, order) in [(None, ["high", "none", "system"]), (Some(["system".into()]), ["system", "none", "high"])] {
        let mut shop = Shop::new(0);
        shop.create("none", plain(1));
        shop.create("system", of_class("system", 1_000_000_000));
        shop.create("high", of_class("high", 999_999_999));
        shop.apply(Queueing { priority_classes: listed.map(Into::into), ..Queueing::default() });
        shop.limit(&[("cpu", 3)]);
        assert_eq!(shop.releases(), order);
    }
}

#[test]
fn an_owner_is_told_once_for_all_its_pods_and_not_of_a_short_wait() {
    let mut shop = Shop::new(1);
    shop.set_owner("job/a", Owner { uid: uid(77), pods: 4, ..Owner::default() });
    shop.create_all(["a-1", "a-2", "a-3", "a-4"], owned("job/a", 1));
    let told = |shop: &Shop| -> Vec<_> {
        let to_owner = shop.notices.iter().filter(|notice| notice.kind == ActionKind::Workload(WorkloadKind::Job));
        to_owner.map(|notice| (notice.object.uid, notice.code)).collect()
    };
    shop.releases();
    assert_eq!(told(&shop), []);
    [1, 5].into_iter().for_each(|second| drop(shop.releases_at(second)));
    assert_eq!(told(&shop), [(uid(77), "QuotaExceeded")]);
}

#[test]
fn a_holder_that_fits_no_node_is_named_but_not_to_another_tenant() {
    let mut shop = Shop::new(9);
    shop.apply(namespace("b", &[GATED]));
    shop.apply(cluster_quota("shared", GATED, &[("cpu", 2)]));
    shop.start(["stuck"], plain(2));
    shop.create("own", plain(1));
    shop.create("neighbour", Pod { id: ObjectRef { namespace: "b".into(), ..ObjectRef::default() }, ..plain(1) });
    shop.releases();
    shop.change("stuck", |pod| pod.unschedulable = Some(Time(0)));
    shop.releases_at(180);
    let last = |name| &shop.notices.iter().rfind(|notice| notice.object.name == name).unwrap().message;
    assert!(last("own").contains("pod stuck holds room and has been unschedulable for 3m, since 1970-01-01T00:00:00Z"));
    assert!(last("neighbour").contains("a pod of another namespace") && !last("neighbour").contains("stuck"));
}
