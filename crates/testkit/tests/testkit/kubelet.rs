//! Pods as local processes. A shell is the image, and `kubectl proxy` the server that probes reach.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;
use tollgate_testkit::{Kind, Kubelet, Nodes, Objects, Program, Sandbox, eventually, refusal};

const MANIFESTS: &str = r#"
{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}
---
{apiVersion: v1, kind: Secret, metadata: {name: words}, stringData: {file: mounted, variable: referenced}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 443, targetPort: http}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      terminationGracePeriodSeconds: 3
      volumes: [{name: words, secret: {secretName: words}}]
      containers:
      - name: server
        image: kubectl
        args: [proxy, "--address=$(POD_IP)", --port=8001, "--accept-hosts=.*", "--accept-paths=^/version"]
        env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
        ports: [{name: http, containerPort: 8001}]
        readinessProbe: {httpGet: {port: http, path: /version}, failureThreshold: 1}
      - name: stubborn
        image: shell
        command:
        - sh
        - -c
        - |
          trap 'echo "$HOSTNAME ignores TERM"' TERM
          echo "`cat /etc/words/file` $(WORD) `$KUBECTL auth whoami -o jsonpath={.status.userInfo.username}`"
          while :; do sleep 0.1; done
        env: [{name: WORD, valueFrom: {secretKeyRef: {name: words, key: variable}}}]
        volumeMounts: [{name: words, mountPath: /etc/words}]
        lifecycle: {preStop: {sleep: {seconds: 1}}}
"#;

fn is_alive(pid: &u32) -> bool {
    Path::new(&format!("/proc/{pid}")).exists()
}

pub async fn a_deployment_runs_as_processes_behind_its_service(sandbox: &Sandbox) -> Result<()> {
    let nodes = Nodes::register(sandbox, 2).await?;
    let kubectl = &sandbox.binaries().kubectl;
    let shell = Program::new("shell", "/bin/sh").env("KUBECTL", &kubectl.to_string_lossy());
    let kubelet = Kubelet::start(sandbox, &nodes, [Program::new("kubectl", kubectl), shell])?;
    let _others = nodes.run_all();
    sandbox.apply(&format!("---{MANIFESTS}")).await?;

    let in_default = |kind| Objects::namespaced(&sandbox.admin(), kind, "default");
    let deployments = in_default(Kind::DEPLOYMENT);
    let wait_available = async |count: u64| {
        eventually("the Deployment's status", || async {
            let status = deployments.get("web").await?["status"].take();
            ensure!(status["availableReplicas"].as_u64().unwrap_or(0) == count, "{status}");
            Ok(())
        })
        .await
    };
    let wait_logged = async |line: &str| {
        eventually(line, || async {
            ensure!(kubelet.logs("web").contains(line), "not yet");
            Ok(())
        })
        .await
    };
    let pods = kubelet.wait_ready("web", 2).await?;
    assert_ne!(pods[0].ip, pods[1].ip);
    wait_available(2).await?;
    wait_logged("mounted referenced system:serviceaccount:default:web").await?;

    // The pods speak no TLS, so that complaint shows that the API server has reached one.
    let hook = json!({
        "name": "web.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "default", "name": "web"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}],
    });
    sandbox.objects(Kind::VALIDATING_WEBHOOKS).apply("web", json!({"webhooks": [hook]})).await?;
    let wait_refusal = async |words: &str| {
        eventually(words, || async {
            let status = refusal(in_default(Kind::CONFIG_MAP).dry_run(json!({"metadata": {"name": "a"}})).await)?;
            ensure!(status.message.contains(words), "{}", status.message);
            Ok(())
        })
        .await
    };
    wait_refusal("HTTP response to HTTPS client").await?;

    kubelet.freeze(&pods[0].name)?;
    wait_available(1).await?;
    kubelet.hold("web");
    kubelet.kill("web")?;
    wait_available(0).await?;
    wait_refusal("the Service has no ready pod").await?;
    kubelet.release("web");
    let pods = kubelet.wait_ready("web", 2).await?;
    assert_eq!(pods[0].restarts, 2);

    in_default(Kind::POD).delete(&pods[0].name).await?;
    in_default(Kind::POD).wait_gone(&pods[0].name).await?;
    wait_logged(&format!("{} ignores TERM", pods[0].name)).await?;
    assert!(!pods[0].pids.iter().any(is_alive));

    assert!(pods[1].pids.iter().all(is_alive));
    drop(kubelet);
    assert!(!pods[1].pids.iter().any(is_alive));
    Ok(())
}
