# The chart installs the operator. Tollgate itself is configured in the AAQ and TollgateConfig resources.

# Of the operator and the controller alike.
image:
  # No registry has this one: push the image that `cargo image` builds, and name it here.
  repository: tollgate
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:…, in place of the tag.
  digest: ""

# Such as [{name: registry}]. The controller uses them too.
imagePullSecrets: []

# Derive the AAQ from a HyperConverged object, where no HCO does.
hyperconverged: false

# Where Prometheus runs. Default: the release's namespace.
monitoringNamespace: ""

# The operator's pod, and that of the uninstall hook. The AAQ's spec.infra places the controller.
operator:
  resources:
    requests: {cpu: 10m, memory: 64Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - {key: CriticalAddonsOnly, operator: Exists}
  affinity: {}
