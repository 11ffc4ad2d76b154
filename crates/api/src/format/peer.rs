//! What a follower asks the leader about a webhook call, and the answer.
//!
//! A leader answers 400 to a request that it cannot read, and the follower then acts as if there were no leader.
//!
//! Several requests can be sent as one batch, a line each. Each answer is then a line too, and is sent as soon as it is known. If
//! a leader cannot read the batch, the follower sends each request alone.

use super::marks::{Guest, Inherited};
use super::{FormatError, Mirror, ObjectRef, Scopes, Seat, WorkloadName, mirror};
use std::collections::BTreeSet;
use tollgate_core::admission::request;
use tollgate_core::object::claim::{self, Key};
use tollgate_core::object::storage::{self, AccessMode, VolumeMode};
use tollgate_core::object::{counted, device, pod, vm, workload};
use tollgate_core::{Amount, Name, Time, Uid, Usage, ids, selector};

const VERSION: u32 = 1;

pub fn encode_request(request: request::Request) -> String {
    super::encode::<Request>(VERSION, request)
}

pub fn decode_request(json: &[u8]) -> Result<request::Request, FormatError> {
    super::decode::<Request>(VERSION, json)
}

/// An answer is in the version of its request.
pub fn encode_answer(answer: request::Answer) -> String {
    serde_json::to_string(&Answer::of(answer)).unwrap_or_default()
}

pub fn decode_answer(json: &[u8]) -> Result<request::Answer, FormatError> {
    Ok(serde_json::from_slice::<Answer>(json)?.into_core())
}

/// `None` unless there are several.
pub fn decode_batch(lines: &[u8]) -> Option<Result<Vec<request::Request>, FormatError>> {
    let lines = str::from_utf8(lines).ok()?.lines();
    lines.clone().nth(1).map(|_| lines.map(|line| decode_request(line.as_bytes())).collect())
}

/// The answer to the request at this place in a batch.
pub fn encode_line(place: usize, answer: request::Answer) -> String {
    format!("[{place},{}]\n", encode_answer(answer))
}

pub fn decode_line(line: &[u8]) -> Result<(usize, request::Answer), FormatError> {
    let (place, answer): (_, Answer) = serde_json::from_slice(line)?;
    Ok((place, answer.into_core()))
}

/// A wrapper of the core's, which is written as what it wraps.
macro_rules! wrapper {
    ($name:ident($inner:ty) = $core:path) => {
        #[derive(Default, serde::Serialize, serde::Deserialize)]
        struct $name($inner);

        impl Mirror for $name {
            type Core = $core;

            fn of(core: $core) -> Self {
                Self(Mirror::of(core.0))
            }

            fn into_core(self) -> $core {
                $core(self.0.into_core())
            }
        }
    };
}

wrapper!(TicketKey([u64; 2]) = ids::TicketKey);
wrapper!(Family(u64) = ids::Family);
wrapper!(Unstated([bool; 4]) = pod::Unstated);
wrapper!(Selector(Vec<(Name, Test)>) = selector::Selector);

impl Family {
    fn is_unknown(&self) -> bool {
        self.0 == 0
    }
}

impl Mirror for (Name, Test) {
    type Core = (Name, selector::Test);

    fn of((key, test): Self::Core) -> Self {
        (key, Test::of(test))
    }

    fn into_core(self) -> Self::Core {
        (self.0, self.1.into_core())
    }
}

mirror! {
    struct Request = request::Request {
        ticket: TicketKey,
        call: Call,
        dry_run: bool,
        object: Object,
    }

    enum Call = request::Call {
        Screen { content: u64, unique: bool },
        Announce,
        Insist,
        Create { can_wait: bool, generated_name: bool },
        Update,
        Abandon { content: u64 },
    }

    enum Object = request::Object {
        Pod(pod: Pod),
        Claim(claim: Box<Claim>),
        Waiting(pod: Pod),
        Vmi(growth: Box<Growth>),
        Counted(object: Box<Counted>),
        Allocation(claim: Box<DeviceClaim>),
    }

    enum Answer = request::Answer {
        Admit,
        Gate,
        Exceeded(why: String),
        Forbidden(why: String),
        Retry(cause: RetryCause),
    }

    enum RetryCause = request::RetryCause {
        NoLeader,
        NoTicket,
        Unseen,
        Busy,
        HeldBack,
        Yielding,
        Outgrown,
        Unpriced,
    }
}

mirror! {
    struct Tenure = pod::Tenure {
        released: Option<Time>,
        reclaimed: Option<Time>,
    }

    struct Pod = pod::Pod {
        id: ObjectRef,
        #[serde(default, skip_serializing_if = "Family::is_unknown")]
        family: Family,
        #[serde(skip)]
        brought_gate: bool,
        created: Time,
        arrival: i64,
        priority: i32,
        #[serde(rename = "traits")]
        scopes: Scopes,
        plain: Usage,
        #[serde(default)]
        unstated: Unstated,
        gate: Gate,
        #[serde(skip)]
        other_gates: Box<[Name]>,
        life: Life,
        #[serde(skip)]
        succeeded: bool,
        #[serde(skip)]
        unschedulable: Option<Time>,
        #[serde(skip)]
        tenure: Option<Box<Tenure>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        ownership: Option<Ownership>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        membership: Option<Box<Membership>>,
        role: Option<Box<Role>>,
        volumes: Option<Box<PodVolumes>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        devices: Option<Box<PodDevices>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[serde(rename = "appraisal")]
        calculation: Option<Box<Calculation>>,
    }

    struct Ownership = workload::Ownership {
        owner: WorkloadName,
        uid: Option<Uid>,
        seat: Seat,
    }

    struct Membership = workload::Membership {
        group: WorkloadName,
        size: GroupSize,
    }

    enum GroupSize = workload::GroupSize {
        Of(size: u32),
        Invalid(written: Name),
    }

    enum Gate = pod::Gate {
        Open,
        Ours,
        OursAndOthers,
    }

    enum Life = pod::Life {
        Active,
        Leaving(deadline: Time),
        Finished,
    }

    enum Role = pod::Role {
        Launcher(launcher: Launcher),
        Attachment { launcher: Uid, proven: bool },
        Worker(worker: Worker),
        Malformed(why: String),
    }

    struct Launcher = pod::Launcher {
        vmi: Uid,
        standing: Standing,
        node: Option<Name>,
        migration: Option<Uid>,
        compute: Option<Usage>,
        admitted: Option<Guest>,
        reported_overhead: Option<Amount>,
        #[serde(default)]
        support: Usage,
        stranger: Option<Name>,
        inherited: Option<Box<Inherited>>,
    }

    enum Standing = pod::Standing {
        Lost,
        Unproven,
        Resized,
        Proven,
    }

    struct Worker = claim::Worker {
        task: Task,
        proven: bool,
        waived: bool,
    }

    enum Task = claim::Task {
        Write { claim: Name, owner: Option<Uid> },
        Send { source: Name, into: Key, uid: Uid },
        Measure { source: Name, data_volume: Key, uid: Uid },
        Recover { state: Name },
    }

    struct PodVolumes = claim::PodVolumes {
        claims: Vec<Name>,
        ephemeral: Vec<Ephemeral>,
        scheduled: bool,
        shut_down: bool,
        placement: Vec<Selector>,
    }

    struct Ephemeral = claim::Ephemeral {
        name: Name,
        template: Draft,
        #[serde(rename = "traits")]
        scopes: Scopes,
        volume: Option<Name>,
        rendered: bool,
    }

    struct Draft = storage::Draft {
        class: Option<Name>,
        access: Vec<AccessMode>,
        volume: Option<VolumeMode>,
        request: Option<Amount>,
        archive: bool,
        copied: bool,
    }

    enum Test = selector::Test {
        In(values: Vec<Name>),
        NotIn(values: Vec<Name>),
        Exists,
        DoesNotExist,
    }

    enum Calculation = pod::Calculation {
        Unmatched,
        Matched(price: Usage),
        Failed(why: String),
    }
}

mirror! {
    struct Claim = claim::Claim {
        id: ObjectRef,
        created: Time,
        #[serde(rename = "traits")]
        scopes: Scopes,
        class: Option<Name>,
        size: Amount,
        #[serde(default)]
        capacity: Amount,
        phase: Phase,
        volume: Option<Name>,
        controller: Option<Controller>,
        helper: Option<Helper>,
        filled: bool,
        clone_of: Option<Key>,
        source_namespace: Option<Name>,
        state_for: Option<Name>,
        made_for: Option<Uid>,
        deleting: Option<Time>,
        protected: bool,
        dismissed: Option<Time>,
    }

    enum Phase = claim::Phase {
        Pending,
        Bound,
        Lost,
    }

    enum Controller = claim::Controller {
        Pod(uid: Uid),
        Claim(uid: Uid),
        DataVolume(name: Name, uid: Uid),
        Vm(uid: Uid),
    }

    struct Helper = claim::Helper {
        serves: Serves,
        proven: bool,
    }

    enum Serves = claim::Serves {
        Prime(claim: Uid),
        Tmp(claim: Uid),
        TmpSource(claim: Uid),
        SnapshotSource(data_volume: Uid),
        Scratch(pod: Uid),
        State(vm: Name),
    }
}

mirror! {
    struct Growth = vm::Growth {
        id: ObjectRef,
        vmi: Vmi,
    }

    #[derive(Default)]
    #[serde(default)]
    struct Vmi = vm::Vmi {
        topology: Option<Amount>,
        guest_memory: Option<Amount>,
        resources: Usage,
        features: Features,
        status: Reported,
        node: Option<Name>,
        as_created: bool,
        sets_overhead_annotation: bool,
        migration: Option<Uid>,
        accepted: Option<Guest>,
        deferred: Option<Usage>,
    }

    #[derive(Default)]
    struct Reported = vm::Reported {
        cpu: Option<Amount>,
        memory: Option<Amount>,
        overhead: Option<Amount>,
    }

    #[derive(Default)]
    #[serde(default)]
    struct Features = vm::Features {
        headless: bool,
        arm64: bool,
        passthrough: bool,
        downward_metrics: bool,
        exec_probes: u8,
        encrypted_memory: bool,
        tpm: bool,
        dedicated_cpus: bool,
        emulator_thread: bool,
        binding_plugins: BTreeSet<Name>,
    }
}

mirror! {
    struct Counted = counted::Counted {
        id: ObjectRef,
        kind: Name,
        usage: Usage,
    }

    struct DeviceClaim = device::DeviceClaim {
        id: ObjectRef,
        price: Usage,
        allocated: bool,
        consumers: Vec<Uid>,
    }

    struct PodDevices = device::PodDevices {
        requests: Vec<DeviceRequest>,
    }

    struct DeviceRequest = device::DeviceRequest {
        name: Name,
        template: Option<Name>,
        claim: Option<Name>,
        agreed: Option<Usage>,
    }
}
