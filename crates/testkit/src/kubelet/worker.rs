//! The life of one pod: start, probe, restart, stop.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::{join, join_all};
use rustix::process::Signal;
use serde_json::json;
use tokio::time::{sleep, timeout};

use super::pod::{Container, LocalPod};
use super::{Host, command, probe, status, volumes};
use crate::actors::now;
use crate::cluster::process::Process;
use crate::vocabulary::text;
use crate::{Kind, Objects};

const TICK: Duration = Duration::from_millis(50);
const PROBE_PERIOD: Duration = Duration::from_millis(250);
const VOLUME_PERIOD: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(2);

pub(super) async fn tend(host: Arc<Host>, pod: Arc<LocalPod>) {
    let life = async {
        tokio::select! {
            biased;
            () = pod.deletion() => {}
            _ = join(run(&host, &pod), refresh_volumes(&host, &pod)) => {}
        }
        join_all(pod.containers.iter().map(|container| stop(&pod, container))).await;
    };
    tokio::select! {
        () = life => {}
        () = status::keep_reporting(&host, &pod) => {}
    }
    let pods = Objects::namespaced(&host.client, Kind::POD, &pod.namespace);
    let at_once = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.object()["metadata"]["uid"]}});
    // Once the pod is gone, this task is dropped.
    while status::report(&host, &pod).await.is_err() || pods.delete_with(&pod.name, at_once.clone()).await.is_err() {
        sleep(PROBE_PERIOD).await;
    }
}

async fn run(host: &Host, pod: &LocalPod) {
    for container in pod.containers.iter().filter(|container| container.runs_once()) {
        if !keep_running(host, pod, container).await {
            return;
        }
    }
    let lasting = pod.containers.iter().filter(|container| !container.runs_once());
    join_all(lasting.map(|container| keep_running(host, pod, container))).await;
}

async fn refresh_volumes(host: &Host, pod: &LocalPod) {
    loop {
        sleep(VOLUME_PERIOD).await;
        // A running pod keeps the files of a Secret that has gone.
        let _ = volumes::fill(host, pod).await;
    }
}

/// Returns, with whether it succeeded, once the restart policy lets the container rest.
async fn keep_running(host: &Host, pod: &LocalPod, container: &Container) -> bool {
    let mut back_off = 2 * TICK;
    loop {
        while let Err(error) = start(host, pod, container).await {
            container.state.lock().problem = Some(format!("{error:#}"));
            sleep(2 * TICK).await;
        }
        let succeeded = tokio::select! {
            succeeded = exit(container) => succeeded,
            never = keep_probing(pod, container) => match never {},
        };
        let rests = match text(&pod.object()["spec"]["restartPolicy"]) {
            _ if container.is_init && !container.runs_once() => false,
            "Never" => true,
            "OnFailure" => succeeded,
            _ => succeeded && container.runs_once(),
        };
        {
            let mut state = container.state.lock();
            (state.ready, state.finished) = (false, rests);
            state.problem = state.exit_status().map(|status| format!("it ended ({status})"));
        }
        if rests {
            return succeeded;
        }
        sleep(back_off).await;
        back_off = LONGEST_BACK_OFF.min(2 * back_off);
    }
}

async fn start(host: &Host, pod: &LocalPod, container: &Container) -> Result<()> {
    let check_free = || {
        ensure!(!host.holds(&pod.name) && !pod.is_gone(), "the test holds it back");
        Ok(())
    };
    check_free()?;
    let image = text(&container.spec["image"]);
    let program = host.program(image).with_context(|| format!("no program stands in for image {image}"))?;
    volumes::fill(host, pod).await?;
    let command = command::build(host, pod, container, program).await?;

    // Under the lock, so that a kill that follows a hold finds every process.
    let mut state = container.state.lock();
    check_free()?;
    let log = format!("{}.{}.{}", pod.namespace, pod.name, container.name());
    state.process = Some(Process::spawn(&host.guardian, &log, command)?);
    (state.started_at, state.problem) = (now(), None);
    state.starts += 1;
    Ok(())
}

/// Waits until nothing runs, and says whether the last process succeeded.
async fn exit(container: &Container) -> bool {
    while container.is_running() {
        sleep(TICK).await;
    }
    container.state.lock().exit_status().is_some_and(|status| status.success())
}

async fn keep_probing(pod: &LocalPod, container: &Container) -> std::convert::Infallible {
    for kind in ["startupProbe", "livenessProbe"] {
        while let Err(error) = probe::run(pod, container, kind).await {
            container.state.lock().problem = Some(format!("{kind}: {error:#}"));
            sleep(TICK).await;
        }
    }
    let threshold = container.spec["readinessProbe"]["failureThreshold"].as_u64().unwrap_or(3);
    let mut failures = 0;
    loop {
        let outcome = probe::run(pod, container, "readinessProbe").await;
        failures = if outcome.is_ok() { 0 } else { failures + 1 };
        let ready = {
            let mut state = container.state.lock();
            state.ready = outcome.is_ok() || (state.ready && failures < threshold);
            state.problem = outcome.err().map(|error| format!("readinessProbe: {error:#}"));
            state.ready
        };
        sleep(if ready { PROBE_PERIOD } else { 2 * TICK }).await;
    }
}

async fn stop(pod: &LocalPod, container: &Container) {
    let grace = pod.object()["metadata"]["deletionGracePeriodSeconds"].as_u64().unwrap_or(0);
    let pause = container.spec["lifecycle"]["preStop"]["sleep"]["seconds"].as_u64().unwrap_or(0);
    let gently = async {
        let _ = timeout(Duration::from_secs(pause), exit(container)).await;
        container.signal(Signal::TERM);
        exit(container).await;
    };
    if timeout(Duration::from_secs(grace), gently).await.is_err() {
        container.signal(Signal::KILL);
        exit(container).await;
    }
    container.state.lock().finished = true;
}
