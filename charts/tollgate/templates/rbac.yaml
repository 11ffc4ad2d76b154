{{- $rules := .Files.Get "generated/operator-rules.yaml" | fromYaml }}
{{- if .Values.hyperconverged }}
{{- $_ := set $rules "cluster" (concat $rules.cluster $rules.hyperconverged) }}
{{- end }}
{{ include "tollgate.account" (dict "namespace" .Release.Namespace "name" "aaq-operator" "clusterRole" "aaq-operator-cluster" "rules" $rules) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tollgate-counting
  {{- include "tollgate.marks" dict | nindent 2 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {tollgate.dev/aggregate-to-counting: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tollgate-counting
  {{- include "tollgate.marks" dict | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tollgate-counting}
subjects:
  - {kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: aaq-controller}
