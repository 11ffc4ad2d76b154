apiVersion: v2
name: tollgate
description: VM-aware quota for Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [kubevirt, quota]
annotations:
  artifacthub.io/license: Apache-2.0
