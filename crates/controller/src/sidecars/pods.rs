//! Whole pods, as calculators are sent them. They are kept only while there are calculators.

use super::failure::Failure;
use super::wire::{Json, Question};
use bytes::Bytes;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::collections::{BTreeMap, HashMap};
use tollgate_core::ids::ObjectRef;
use tollgate_core::object::pod::{Gate, Life, Pod};
use tollgate_core::{Name, Time, Uid};

/// What a gRPC server accepts unless told otherwise, as AAQ's library leaves it.
const USUAL_LIMIT: usize = 4 << 20;
const MAX_QUESTION: usize = 32 << 20;
/// The most that the encoding adds to one pod.
const FRAMING: usize = 12;

/// A JSON object whose values stay as they were written.
#[derive(Default, Serialize)]
pub struct Fields(BTreeMap<String, Box<RawValue>>);

impl Fields {
    /// Anything but an object reads as an empty one.
    pub fn read(json: &str) -> Self {
        Self(serde_json::from_str(json).unwrap_or_default())
    }

    /// A pod without its managed fields, which are often half of it and say nothing of its price.
    pub fn of_pod(json: &str) -> Self {
        Self::read(json).within("metadata", |metadata| metadata.without("managedFields"))
    }

    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.0.extend(to_raw_value(&value).ok().map(|value| (key.into(), value)));
        self
    }

    fn without(mut self, key: &str) -> Self {
        self.0.remove(key);
        self
    }

    pub fn within(self, key: &str, edit: impl FnOnce(Self) -> Self) -> Self {
        let inner = self.0.get(key).map(|inner| Self::read(inner.get())).unwrap_or_default();
        self.with(key, edit(inner))
    }

    fn bytes(&self) -> Bytes {
        serde_json::to_vec(self).unwrap_or_default().into_boxed_slice().into()
    }

    fn ungated(self) -> Bytes {
        self.within("spec", |spec| spec.without("schedulingGates")).bytes()
    }
}

struct Whole {
    json: Bytes,
    /// It is past the gate and has not finished.
    running: bool,
    /// When it stops counting, if it is being deleted.
    leaves: Option<Time>,
}

#[derive(Default)]
pub struct Pods(HashMap<Name, BTreeMap<Uid, Whole>>);

impl Pods {
    pub fn count(&self) -> usize {
        self.0.values().map(BTreeMap::len).sum()
    }

    pub fn keep(&mut self, pod: &Pod, json: &str) {
        let running = pod.gate == Gate::Open && pod.life != Life::Finished;
        let leaves = if let Life::Leaving(deadline) = pod.life { Some(deadline) } else { None };
        let whole = Whole { json: Fields::of_pod(json).bytes(), running, leaves };
        self.0.entry(pod.id.namespace.clone()).or_default().insert(pod.id.uid, whole);
    }

    pub fn forget(&mut self, id: &ObjectRef) {
        if self.0.get_mut(&id.namespace).is_some_and(|pods| pods.remove(&id.uid).is_some() && pods.is_empty()) {
            self.0.remove(&id.namespace);
        }
    }

    pub fn about_stored(&self, id: &ObjectRef) -> Result<Question, Failure> {
        let whole = self.0.get(&id.namespace).and_then(|pods| pods.get(&id.uid));
        let json = &whole.ok_or(Failure::Unread)?.json;
        self.about(id, Fields::read(&String::from_utf8_lossy(json)).ungated(), json.clone())
    }

    /// For a pod in a webhook's request. Calculators are used to finding it among the namespace's.
    pub fn about_offered(&self, id: &ObjectRef, pod: Fields) -> Result<Question, Failure> {
        let json = pod.ungated();
        self.about(id, json.clone(), json)
    }

    fn about(&self, id: &ObjectRef, pod: Bytes, listed: Bytes) -> Result<Question, Failure> {
        let others = self.0.get(&id.namespace).into_iter().flatten().filter(|(uid, _)| **uid != id.uid);
        // A pod whose room has been freed must not go on making others cheaper.
        let now = Time(jiff::Timestamp::now().as_millisecond());
        let counts = |whole: &&Whole| whole.leaves.is_none_or(|deadline| now <= deadline);
        let mut others: Vec<&Whole> = others.map(|(_, whole)| whole).filter(counts).collect();
        let size = |others: &[&Whole]| -> usize {
            others.iter().map(|whole| &whole.json).chain([&pod, &listed]).map(|json| json.len() + FRAMING).sum()
        };
        // Or a long line would make every pod in it unpriceable, and so never move.
        if size(&others) > USUAL_LIMIT {
            others.retain(|whole| whole.running);
        }
        if size(&others) > MAX_QUESTION {
            return Err(Failure::TooLarge(MAX_QUESTION >> 20));
        }
        let namespace = others.iter().map(|whole| whole.json.clone()).chain([listed]).map(|text| Json { text });
        Ok(Question { namespace: namespace.collect(), pod: Some(Json { text: pod }) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn id(serial: u128) -> ObjectRef {
        ObjectRef { uid: Uid::from_bits(serial), ..ObjectRef::default() }
    }

    fn facts(serial: u128, running: bool) -> Pod {
        Pod { id: id(serial), gate: if running { Gate::Open } else { Gate::Ours }, ..Pod::default() }
    }

    #[test]
    fn a_deleted_pod_is_listed_until_it_stops_counting() {
        let mut pods = Pods::default();
        for (serial, life) in [(1, Life::Active), (2, Life::Leaving(Time(0))), (3, Life::Leaving(Time(i64::MAX)))] {
            pods.keep(&Pod { life, ..facts(serial, true) }, "{}");
        }
        assert_eq!(pods.about_stored(&id(1)).unwrap().namespace.len(), 2);
    }

    #[test]
    fn only_the_pod_in_question_loses_its_gates() {
        let (mut pods, gates) = (Pods::default(), json!([{"name": "gate"}]));
        let pod = json!({"metadata": {"name": "a", "managedFields": []}, "spec": {"schedulingGates": gates, "x": 1}});
        pods.keep(&facts(1, false), &pod.to_string());
        let question = pods.about_stored(&id(1)).unwrap();
        let read = |json: &Json| serde_json::from_slice::<Value>(&json.text).unwrap();
        assert_eq!(read(&question.pod.unwrap()), json!({"metadata": {"name": "a"}, "spec": {"x": 1}}));
        assert_eq!(read(&question.namespace[0])["spec"]["schedulingGates"], gates);
    }

    #[test]
    fn a_large_namespace_is_cut_to_its_running_pods_and_then_refused() {
        let (mut pods, pod) = (Pods::default(), json!({"padding": "x".repeat(1 << 20)}).to_string());
        (1..=5).for_each(|serial| pods.keep(&facts(serial, serial == 2), &pod));
        assert_eq!(pods.about_stored(&id(1)).unwrap().namespace.len(), 2);
        (6..40).for_each(|serial| pods.keep(&facts(serial, true), &pod));
        assert!(pods.about_stored(&id(1)).is_err_and(|why| why == Failure::TooLarge(32)));
    }
}
