# Written by `cargo chart`. Do not edit.
cluster:
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareresourcequotas
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareresourcequotas/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachineinstances
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachines
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachineinstancemigrations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cdi.kubevirt.io
  resources:
  - datavolumes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - replicasets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - replicationcontrollers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - statefulsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqs/status
  verbs:
  - patch
- apiGroups:
  - tollgate.dev
  resources:
  - tollgateconfigs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareclusterresourcequotas
  verbs:
  - get
  - list
  - watch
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
  - get
  - list
  - watch
- apiGroups:
  - tollgate.dev
  resources:
  - sharedquotas/status
  verbs:
  - patch
- apiGroups:
  - tollgate.dev
  resources:
  - grants
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - tollgate.dev
  resources:
  - grants/status
  verbs:
  - patch
- apiGroups:
  - kubevirt.io
  resources:
  - kubevirts
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cdi.kubevirt.io
  resources:
  - cdiconfigs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - storageclasses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cdi.kubevirt.io
  resources:
  - storageprofiles
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - storage.k8s.io
  resources:
  - csinodes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareappliedclusterresourcequotas
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - quota.openshift.io
  resources:
  - clusterresourcequotas
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - kubevirt-controller
  resources:
  - clusterrolebindings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - cdi-sa
  resources:
  - clusterrolebindings
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - config.openshift.io
  resourceNames:
  - cluster
  resources:
  - apiservers
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - cdi.kubevirt.io
  resources:
  - volumeclonesources
  verbs:
  - get
- apiGroups:
  - snapshot.storage.k8s.io
  resources:
  - volumesnapshots
  verbs:
  - get
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaims
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceclaimtemplates
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - list
  - watch
- apiGroups:
  - tollgate.dev
  resources:
  - usagerecords
  verbs:
  - list
  - create
  - update
  - deletecollection
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - delete
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachineinstances
  verbs:
  - delete
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachines/status
  verbs:
  - patch
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - gating-mutator
  - tollgate-render
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - aaq-validator
  resources:
  - validatingwebhookconfigurations
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-reclaim
  - tollgate-protect-claims
  - aaq-controller
  resources:
  - clusterrolebindings
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-reclaim
  - tollgate-protect-claims
  - aaq-controller
  - tollgate-view-quotas
  resources:
  - clusterroles
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - flowcontrol.apiserver.k8s.io
  resources:
  - flowschemas
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - flowcontrol.apiserver.k8s.io
  resourceNames:
  - tollgate-lease
  resources:
  - flowschemas
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - create
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - aaqs.aaq.kubevirt.io
  - applicationawareresourcequotas.aaq.kubevirt.io
  - applicationawareclusterresourcequotas.aaq.kubevirt.io
  - sharedquotas.tollgate.dev
  - applicationawareappliedclusterresourcequotas.aaq.kubevirt.io
  - tollgateconfigs.tollgate.dev
  - grants.tollgate.dev
  - usagerecords.tollgate.dev
  resources:
  - customresourcedefinitions
  verbs:
  - update
  - patch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqs
  verbs:
  - create
  - patch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqs/status
  verbs:
  - patch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - scheduling.k8s.io
  resourceNames:
  - tollgate-critical
  resources:
  - priorityclasses
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - tollgate-metrics-ca
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - monitoring.coreos.com
  resources:
  - servicemonitors
  - prometheusrules
  verbs:
  - create
- apiGroups:
  - monitoring.coreos.com
  resourceNames:
  - tollgate
  - tollgate-quotas
  resources:
  - servicemonitors
  - prometheusrules
  verbs:
  - get
  - list
  - watch
  - update
  - patch
  - delete
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - applicationawareresourcequotas.aaq.kubevirt.io
  - applicationawareclusterresourcequotas.aaq.kubevirt.io
  - applicationawareappliedclusterresourcequotas.aaq.kubevirt.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - patch
- apiGroups:
  - apps
  resourceNames:
  - aaq-controller
  resources:
  - deployments
  verbs:
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - gating-mutator
  resources:
  - mutatingwebhookconfigurations
  verbs:
  - get
  - update
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - aaq-validator
  resources:
  - validatingwebhookconfigurations
  verbs:
  - get
  - update
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - aaqjobqueueconfigs.aaq.kubevirt.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - delete
- apiGroups:
  - security.openshift.io
  resourceNames:
  - application-aware-quota
  resources:
  - securitycontextconstraints
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-server
  resources:
  - clusterroles
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-server
  resources:
  - clusterrolebindings
  verbs:
  - get
  - delete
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
hyperconverged:
- apiGroups:
  - hco.kubevirt.io
  resourceNames:
  - kubevirt-hyperconverged
  resources:
  - hyperconvergeds
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - hyperconvergeds.hco.kubevirt.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqs
  verbs:
  - list
  - watch
  - create
- apiGroups:
  - aaq.kubevirt.io
  resourceNames:
  - aaq-kubevirt-hyperconverged
  resources:
  - aaqs
  verbs:
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
local:
- apiGroups:
  - ""
  resourceNames:
  - tollgate-keys
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - aaq-server-cert
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - aaq-server-signer-bundle
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resourceNames:
  - tollgate-claim-namespaces
  resources:
  - configmaps
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - aaq-controller
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - apps
  resourceNames:
  - aaq-controller
  resources:
  - deployments
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - policy
  resourceNames:
  - aaq-controller
  resources:
  - poddisruptionbudgets
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - ""
  resourceNames:
  - aaq-server
  resources:
  - services
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - rolebindings
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-monitoring
  - aaq-controller
  resources:
  - rolebindings
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - tollgate-monitoring
  - aaq-controller
  resources:
  - roles
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - ""
  resourceNames:
  - aaq-controller
  resources:
  - serviceaccounts
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - ""
  resourceNames:
  - aaq-server
  - aaq-server-cert
  - tollgate-keys
  resources:
  - secrets
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - ""
  resourceNames:
  - aaq-server-signer-bundle
  - tollgate-claim-namespaces
  - tollgate-operator
  resources:
  - configmaps
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - aaq-controller
  - aaq-operator-leader-election-helper
  resources:
  - leases
  verbs:
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - services
  - endpoints
  - pods
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - discovery.k8s.io
  resources:
  - endpointslices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - apps
  resourceNames:
  - aaq-controller
  resources:
  - deployments
  verbs:
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-config
  resources:
  - configmaps
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-prometheus-metrics
  resources:
  - services
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-monitoring
  resources:
  - roles
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-monitoring
  resources:
  - rolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - monitoring.coreos.com
  resourceNames:
  - service-monitor-aaq
  resources:
  - servicemonitors
  verbs:
  - get
  - delete
- apiGroups:
  - monitoring.coreos.com
  resourceNames:
  - prometheus-aaq-rules
  resources:
  - prometheusrules
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-server
  resources:
  - roles
  verbs:
  - get
  - delete
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - aaq-server
  resources:
  - rolebindings
  verbs:
  - get
  - delete
- apiGroups:
  - ""
  resourceNames:
  - aaq-server
  resources:
  - serviceaccounts
  verbs:
  - get
  - delete
- apiGroups:
  - apps
  resourceNames:
  - aaq-server
  resources:
  - deployments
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
  - coordination.k8s.io
  resourceNames:
  - aaq-controller
  resources:
  - leases
  verbs:
  - get
