//! The memory that KubeVirt adds to a guest's, for launchers that do not report it.

use crate::object::vm::{KubeVirt, Vmi};
use crate::{Amount, Resource};

impl KubeVirt {
    pub fn overhead(&self, vmi: &Vmi) -> Amount {
        let features = &vmi.features;
        let extras: i64 = [
            (true, 220 + 8),
            (!features.headless, 32),
            (features.arm64, 128),
            (features.passthrough, 1024),
            (features.downward_metrics, 1),
            (features.exec_probes > 0, 100 + 10 * i64::from(features.exec_probes)),
            (features.encrypted_memory, 256),
            (features.tpm, 53),
            (features.dedicated_cpus || vmi.is_guaranteed(), 100),
        ]
        .iter()
        .filter_map(|(applies, mebibytes)| applies.then_some(mebibytes))
        .sum();
        let base = by_size(vmi.threads(), vmi.resources.get(&Resource::MEMORY)) + Amount::mebibytes(extras);

        // KubeVirt scales whole thousands of bytes, and drops the fraction.
        let added = self.ratio.map_or(Amount::ZERO, |ratio| {
            let scaled = ratio.excess_over(Amount::ONE).times(thousands(base)).nanos() / Amount::ONE.nanos();
            Amount::units(1000).times(scaled.try_into().unwrap_or(i64::MAX))
        });
        let plugins = features.binding_plugins.iter().filter_map(|plugin| self.binding_memory.get(plugin).copied());
        (base + added + plugins.sum()).bounded()
    }
}

/// The part of the overhead that grows with the vCPUs, and with the memory that the VMI requests.
pub(super) fn by_size(threads: i64, requested: Amount) -> Amount {
    Amount::units(thousands(requested).saturating_mul(1000) / 512) + Amount::mebibytes(8).times(threads)
}

fn thousands(bytes: Amount) -> i64 {
    bytes.ceil().saturating_add(999) / 1000
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Usage;
    use crate::object::vm::Features;

    fn two_cores_and_4gi() -> Vmi {
        let resources = Usage::from([(Resource::MEMORY, Amount::mebibytes(4096))]);
        Vmi { topology: Some(Amount::units(2)), resources, ..Vmi::default() }
    }

    #[test]
    fn matches_the_figure_that_aaq_gives() {
        let overhead = KubeVirt::default().overhead(&two_cores_and_4gi());
        assert_eq!(Amount::mebibytes(4400) - overhead, Amount::units(4_315_938_815));
    }

    #[test]
    fn matches_kubevirt_1_9_for_a_guest_that_requests_no_memory() {
        let (two, limit) = (Amount::units(2), Amount::mebibytes(2048));
        let only_limits =
            Usage::from([(Resource::CPU, two), (Resource::CPU_LIMIT, two), (Resource::MEMORY_LIMIT, limit)]);
        for (resources, mebibytes) in [(Usage::default(), 276), (only_limits, 376)] {
            let vmi = Vmi { resources, ..two_cores_and_4gi() };
            assert_eq!(KubeVirt::default().overhead(&vmi), Amount::mebibytes(mebibytes));
        }
    }

    #[test]
    fn each_feature_adds_its_term() {
        let base = KubeVirt::default().overhead(&two_cores_and_4gi());
        let none = Features::default;
        for (features, mebibytes) in [
            (Features { headless: true, ..none() }, -32),
            (Features { arm64: true, ..none() }, 128),
            (Features { passthrough: true, ..none() }, 1024),
            (Features { downward_metrics: true, ..none() }, 1),
            (Features { exec_probes: 2, ..none() }, 120),
            (Features { encrypted_memory: true, ..none() }, 256),
            (Features { tpm: true, ..none() }, 53),
            (Features { dedicated_cpus: true, ..none() }, 100),
        ] {
            let vmi = Vmi { features, ..two_cores_and_4gi() };
            assert_eq!(KubeVirt::default().overhead(&vmi) - base, Amount::mebibytes(mebibytes), "{vmi:?}");
        }
    }

    #[test]
    fn the_ratio_scales_everything_but_binding_plugins() {
        let mut vmi = two_cores_and_4gi();
        vmi.features.binding_plugins.insert("passt".into());
        let kubevirt =
            KubeVirt { ratio: Some(Amount::millis(1500)), binding_memory: [("passt".into(), Amount::units(7))].into() };
        assert_eq!(kubevirt.overhead(&vmi), Amount::units(297_795_585 + 148_898_000 + 7));
    }
}
