//! What a follower asks the leader about a webhook call, and the answer.
//!
//! A leader answers 400 to a request that it cannot read, and the follower then acts as if there were no leader.

use super::marks::{Guest, Inherited};
use super::{FormatError, Mirror, ObjectRef, Traits, mirror};
use std::collections::BTreeSet;
use tollgate_core::claim::{self, Key};
use tollgate_core::price::{calculated, guest, overhead};
use tollgate_core::promise::ticket;
use tollgate_core::quota::require;
use tollgate_core::storage::{AccessMode, VolumeMode, render};
use tollgate_core::{Amount, Name, Time, Uid, Usage, engine, pod, selector};

const VERSION: u32 = 1;

pub fn encode_request(request: engine::Request) -> String {
    super::encode::<Request>(VERSION, request)
}

pub fn decode_request(json: &[u8]) -> Result<engine::Request, FormatError> {
    super::decode::<Request>(VERSION, json)
}

/// An answer is in the version of its request.
pub fn encode_answer(answer: engine::Answer) -> String {
    serde_json::to_string(&Answer::of(answer)).unwrap_or_default()
}

pub fn decode_answer(json: &[u8]) -> Result<engine::Answer, FormatError> {
    Ok(serde_json::from_slice::<Answer>(json)?.into_core())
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

wrapper!(TicketKey([u64; 2]) = ticket::TicketKey);
wrapper!(Unstated([bool; 4]) = require::Unstated);
wrapper!(Selector(Vec<(Name, Test)>) = selector::Selector);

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
    struct Request = engine::Request {
        ticket: TicketKey,
        call: Call,
        dry_run: bool,
        object: Object,
    }

    enum Call = engine::Call {
        Screen { content: u64, unique: bool },
        Announce,
        Insist,
        Create { can_wait: bool, generated_name: bool },
        Update,
        Abandon { content: u64 },
    }

    enum Object = engine::Object {
        Pod(pod: Pod),
        Claim(claim: Box<Claim>),
        Waiting(pod: Pod),
        Vmi(growth: Box<Growth>),
    }

    enum Answer = engine::Answer {
        Admit,
        Gate,
        Exceeded(why: String),
        Forbidden(why: String),
        Retry(cause: RetryCause),
    }

    enum RetryCause = engine::RetryCause {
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
    struct Pod = pod::Pod {
        id: ObjectRef,
        created: Time,
        arrival: i64,
        priority: i32,
        traits: Traits,
        plain: Usage,
        #[serde(default)]
        unstated: Unstated,
        gate: Gate,
        life: Life,
        role: Option<Box<Role>>,
        volumes: Option<Box<Volumes>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        appraisal: Option<Box<Appraisal>>,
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

    struct Volumes = claim::Volumes {
        claims: Vec<Name>,
        ephemeral: Vec<Ephemeral>,
        scheduled: bool,
        shut_down: bool,
        placement: Vec<Selector>,
    }

    struct Ephemeral = claim::Ephemeral {
        name: Name,
        template: Draft,
        traits: Traits,
        volume: Option<Name>,
        rendered: bool,
    }

    struct Draft = render::Draft {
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

    enum Appraisal = calculated::Appraisal {
        Unmatched,
        Matched(price: Usage),
        Failed(why: String),
    }
}

mirror! {
    struct Claim = claim::Claim {
        id: ObjectRef,
        created: Time,
        traits: Traits,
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
    struct Growth = engine::Growth {
        id: ObjectRef,
        vmi: Vmi,
    }

    #[derive(Default)]
    #[serde(default)]
    struct Vmi = guest::Vmi {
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
    struct Reported = guest::Reported {
        cpu: Option<Amount>,
        memory: Option<Amount>,
        overhead: Option<Amount>,
    }

    #[derive(Default)]
    #[serde(default)]
    struct Features = overhead::Features {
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
