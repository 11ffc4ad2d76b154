//! What the `AAQ` says takes effect, unless it is invalid.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tollgate_testkit::{Kind, RunningPod, eventually, refusal};

use super::{CONTROLLER, DEPLOYMENT, Installed, condition};

pub async fn invalid_ones_are_refused_by_field(installed: &Installed) -> Result<()> {
    let sandbox = &installed.sandbox;
    let sidecars = |list: Value| json!({"configuration": {"sidecarEvaluators": list}});
    let nodes = |term: Value| json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    let weak = json!({"ciphers": ["DES-CBC3-SHA"], "minTLSVersion": "VersionTLS10"});
    let near = nodes(json!({"matchExpressions": [{"key": "zone", "operator": "Near"}]}));
    let (valid, mount) = (json!({"name": "a", "image": "a"}), json!([{"name": "host", "mountPath": "/host"}]));
    for (spec, field) in [
        (json!({"tlsSecurityProfile": {"type": "Custom"}}), "spec.tlsSecurityProfile.custom"),
        (json!({"tlsSecurityProfile": {"type": "Custom", "custom": weak}}), "spec.tlsSecurityProfile.custom.ciphers"),
        (json!({"imagePullPolicy": "Sometimes"}), "spec.imagePullPolicy"),
        (json!({"priorityClass": "Not A Name"}), "spec.priorityClass"),
        (json!({"infra": {"nodeSelector": {"a b": "c"}}}), "spec.infra.nodeSelector"),
        (json!({"infra": {"tolerations": [{"key": "a", "effect": "Evict"}]}}), "spec.infra.tolerations[0].effect"),
        (json!({"infra": {"affinity": {"nodeAffinity": near}}}), "nodeSelectorTerms[0].matchExpressions[0].operator"),
        (sidecars(json!([{"name": "a"}])), "spec.configuration.sidecarEvaluators[0].image"),
        (sidecars(json!([valid, valid])), "spec.configuration.sidecarEvaluators[1].name"),
        (sidecars(json!([{"name": "a", "image": "a", "volumeMounts": mount}])), "[0].volumeMounts[0].name"),
        (json!({"certConfig": {"server": {"renewBefore": "25h"}}}), "spec.certConfig.server.renewBefore"),
    ] {
        let status = refusal(sandbox.patch_aaq(spec).await)?;
        ensure!(status.code < 500 && status.message.contains(field), "{field}: {}", status.message);
    }
    let nameless = json!({"spec": {"trusted": {"cdi": [""]}}});
    let status = refusal(sandbox.objects(Kind::TOLLGATE_CONFIG).apply("tollgate", nameless).await)?;
    ensure!(status.message.contains("spec.trusted.cdi"), "{}", status.message);
    ensure!(installed.aaq().await?["spec"] == json!({}), "the spec has changed");
    Ok(())
}

/// Whether the replica answers a TLS 1.2 hello that offers one suite with a handshake, and not with an alert.
async fn accepts_tls_12(pod: &RunningPod, suite: u16) -> Result<bool> {
    let sized = |bytes: &[u8]| [&(bytes.len() as u16).to_be_bytes(), bytes].concat();
    // The curve P-256, uncompressed points, and ECDSA with SHA-384.
    let extensions = [0, 10, 0, 4, 0, 2, 0, 23, 0, 11, 0, 2, 1, 0, 0, 13, 0, 4, 0, 2, 5, 3];
    let hello = [&[3, 3][..], &[7; 32], &[0], &sized(&suite.to_be_bytes()), &[1, 0], &sized(&extensions)].concat();
    let record = [&[22, 3, 1][..], &sized(&[&[1, 0][..], &sized(&hello)].concat())].concat();
    let mut stream = TcpStream::connect((pod.ip, 8443)).await?;
    stream.write_all(&record).await?;
    Ok(stream.read_u8().await? == 22)
}

pub async fn the_tls_profile_applies_with_no_restart(installed: &Installed) -> Result<()> {
    let (pods, [aes_128, aes_256]) = (installed.kubelet.pods(CONTROLLER), [0xc02b, 0xc02c]);
    let custom = json!({"ciphers": ["ECDHE-ECDSA-AES256-GCM-SHA384"], "minTLSVersion": "VersionTLS12"});
    let team = installed.sandbox.gated_namespace("tls").await?;
    let openshift = installed.sandbox.serve_openshift_settings().await?;
    let (modern, custom) = (json!({"type": "Modern", "modern": {}}), json!({"type": "Custom", "custom": custom}));
    for (profile, of_cluster, expected) in [
        (&modern, &Value::Null, [false, false]),
        (&Value::Null, &custom, [false, true]),
        (&json!({"type": "Intermediate"}), &modern, [true, true]),
        (&Value::Null, &modern, [false, false]),
        (&custom, &Value::Null, [false, true]),
        (&Value::Null, &Value::Null, [true, true]),
    ] {
        openshift.apply("cluster", json!({"spec": {"tlsSecurityProfile": of_cluster}})).await?;
        installed.sandbox.patch_aaq(json!({"tlsSecurityProfile": null})).await?;
        installed.sandbox.patch_aaq(json!({"tlsSecurityProfile": profile})).await?;
        for pod in &pods {
            eventually(&format!("{profile} to apply"), || async {
                let accepted = [accepts_tls_12(pod, aes_128).await?, accepts_tls_12(pod, aes_256).await?];
                ensure!(accepted == expected, "{accepted:?}");
                Ok(())
            })
            .await?;
        }
        ensure!(team.is_gating().await?, "the API server is locked out by {profile}");
    }
    Ok(())
}

pub async fn pods_follow_the_spec(installed: &Installed) -> Result<()> {
    let (sandbox, node) = (&installed.sandbox, &installed.nodes.names()[1]);
    sandbox.objects(Kind::NODE).patch(node, json!({"metadata": {"labels": {"role": "infra"}}})).await?;
    sandbox.objects(Kind::PRIORITY_CLASS).apply("vital", json!({"value": 1000})).await?;
    let toleration = json!({"key": "infra", "operator": "Exists"});
    let infra = json!({"nodeSelector": {"role": "infra"}, "tolerations": [toleration]});
    let workload = json!({"nodeSelector": {"role": "none"}});
    let spec = json!({"infra": infra, "workload": workload, "priorityClass": "vital", "imagePullPolicy": "Never"});
    sandbox.patch_aaq(spec).await?;
    installed.wait_deployed("1.0.0").await?;

    let pods = installed.replicas().await?;
    assert_eq!(pods.len(), 2);
    for pod in pods.iter().map(|pod| &pod["spec"]) {
        assert_eq!((&pod["nodeName"], &pod["priority"]), (&json!(node), &json!(1000)));
        assert_eq!(pod["containers"][0]["imagePullPolicy"], "Never");
        assert!(pod["tolerations"].as_array().unwrap().contains(&toleration));
    }
    Ok(())
}

/// Nothing checks the `AAQ` while its webhook is away.
pub async fn an_invalid_aaq_that_got_in_changes_nothing(installed: &Installed) -> Result<()> {
    let sandbox = &installed.sandbox;
    let (validators, before) =
        (sandbox.objects(Kind::VALIDATING_WEBHOOKS), installed.own(DEPLOYMENT).get(CONTROLLER).await?);
    let registered = validators.get("aaq-validator").await?["webhooks"].take();
    installed.run_operator(false).await?;
    validators.delete("aaq-validator").await?;
    let wrong = json!({"priorityClass": "Not A Name", "imagePullPolicy": "Always", "namespaceSelector": {}});
    eventually("the invalid spec to get in", || sandbox.patch_aaq(wrong.clone())).await?;

    // This operator has never seen the valid one.
    installed.run_operator(true).await?;
    let aaq = eventually("the status to name the field", || async {
        let aaq = installed.aaq().await?;
        ensure!(condition(&aaq, "Degraded")["message"].to_string().contains("spec.priorityClass"), "{}", aaq["status"]);
        Ok(aaq)
    })
    .await?;
    assert_eq!((&aaq["status"]["phase"], &condition(&aaq, "Available")["status"]), (&json!("Error"), &json!("True")));
    assert_eq!(validators.get("aaq-validator").await?["webhooks"], registered);
    assert_eq!(installed.own(DEPLOYMENT).get(CONTROLLER).await?["spec"], before["spec"]);

    sandbox.patch_aaq(json!({"priorityClass": "vital", "imagePullPolicy": "Never", "namespaceSelector": null})).await?;
    installed.wait_deployed("1.0.0").await.map(drop)
}
