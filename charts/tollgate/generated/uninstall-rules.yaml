# Written by `cargo chart`. Do not edit.
cluster:
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqs
  verbs:
  - list
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - patch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - list
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
  - patch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - list
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachines
  verbs:
  - list
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachineinstances
  verbs:
  - list
- apiGroups:
  - cdi.kubevirt.io
  resources:
  - datavolumes
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - get
  - patch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - list
  - delete
- apiGroups:
  - quota.openshift.io
  resources:
  - clusterresourcequotas
  verbs:
  - list
  - delete
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareappliedclusterresourcequotas
  verbs:
  - list
  - delete
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareresourcequotas
  verbs:
  - list
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareresourcequotas/status
  verbs:
  - patch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareclusterresourcequotas
  verbs:
  - list
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareclusterresourcequotas/status
  verbs:
  - patch
- apiGroups:
  - tollgate.dev
  resources:
  - sharedquotas
  verbs:
  - list
- apiGroups:
  - tollgate.dev
  resources:
  - sharedquotas/status
  verbs:
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - gating-mutator
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - delete
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - aaq-validator
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - delete
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - tollgate-render
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-counting
  resources:
  - clusterrolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-counting
  resources:
  - clusterroles
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-operator
  resources:
  - clusterrolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-operator-cluster
  resources:
  - clusterroles
  verbs:
  - get
  - delete
- apiGroups:
  - scheduling.k8s.io
  resourceNames:
  - tollgate-critical
  resources:
  - priorityclasses
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-reclaim
  resources:
  - clusterrolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-reclaim
  resources:
  - clusterroles
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-protect-claims
  resources:
  - clusterrolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-protect-claims
  resources:
  - clusterroles
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-controller
  resources:
  - clusterrolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-controller
  resources:
  - clusterroles
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-view-quotas
  resources:
  - clusterroles
  verbs:
  - get
  - delete
- apiGroups:
  - flowcontrol.apiserver.k8s.io
  resourceNames:
  - tollgate-lease
  resources:
  - flowschemas
  verbs:
  - get
  - delete
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqs
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - aaqs.aaq.kubevirt.io
  - applicationawareresourcequotas.aaq.kubevirt.io
  - applicationawareclusterresourcequotas.aaq.kubevirt.io
  - applicationawareappliedclusterresourcequotas.aaq.kubevirt.io
  - tollgateconfigs.tollgate.dev
  - sharedquotas.tollgate.dev
  - grants.tollgate.dev
  - usagerecords.tollgate.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - patch
- apiGroups:
  - monitoring.coreos.com
  resourceNames:
  - tollgate
  resources:
  - servicemonitors
  verbs:
  - get
  - list
  - delete
- apiGroups:
  - monitoring.coreos.com
  resourceNames:
  - tollgate
  resources:
  - prometheusrules
  verbs:
  - get
  - list
  - delete
local:
- apiGroups:
  - apps
  resourceNames:
  - aaq-controller
  resources:
  - deployments
  verbs:
  - get
  - delete
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - aaq-controller
  resources:
  - leases
  verbs:
  - get
- apiGroups:
  - apps
  resourceNames:
  - aaq-operator
  resources:
  - deployments
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-operator
  resources:
  - rolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-operator
  resources:
  - roles
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-operator
  resources:
  - serviceaccounts
  verbs:
  - get
  - delete
- apiGroups:
  - apps
  resourceNames:
  - aaq-controller
  resources:
  - deployments
  verbs:
  - get
  - delete
- apiGroups:
  - policy
  resourceNames:
  - aaq-controller
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-server
  resources:
  - services
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-monitoring
  resources:
  - rolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-monitoring
  resources:
  - roles
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-controller
  resources:
  - rolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-controller
  resources:
  - roles
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-controller
  resources:
  - serviceaccounts
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-server
  resources:
  - secrets
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-server-cert
  resources:
  - secrets
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-server-signer-bundle
  resources:
  - configmaps
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - tollgate-claim-namespaces
  resources:
  - configmaps
  verbs:
  - get
  - delete
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - aaq-controller
  resources:
  - leases
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - tollgate-keys
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - tollgate-operator
  resources:
  - configmaps
  verbs:
  - get
  - delete
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - aaq-operator-leader-election-helper
  resources:
  - leases
  verbs:
  - get
  - delete
