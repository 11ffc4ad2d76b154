{{- define "tollgate.image" -}}
{{- with .Values.image -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "tollgate.labels" -}}
app.kubernetes.io/name: tollgate
{{- end }}

{{/* With tollgate.container, what the restricted Pod Security level asks for. */}}
{{- define "tollgate.pod" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field := list "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values.operator $field }}
{{ $field }}: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{- define "tollgate.container" -}}
image: {{ include "tollgate.image" . | quote }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  readOnlyRootFilesystem: true
{{- with .Values.operator.resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* A service account with its rights. Takes namespace, name, clusterRole, rules and, optionally, annotations. */}}
{{- define "tollgate.account" -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ .namespace | quote }}
  {{- include "tollgate.marks" . | nindent 2 }}
{{- range $kind, $role := dict "ClusterRole" .clusterRole "Role" .name }}
{{- $local := eq $kind "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role }}
  {{- if $local }}
  namespace: {{ $.namespace | quote }}
  {{- end }}
  {{- include "tollgate.marks" $ | nindent 2 }}
rules: {{- ternary $.rules.local $.rules.cluster $local | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $.name }}
  {{- if $local }}
  namespace: {{ $.namespace | quote }}
  {{- end }}
  {{- include "tollgate.marks" $ | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, namespace: {{ $.namespace | quote }}, name: {{ $.name }}}
{{- end }}
{{- end }}

{{- define "tollgate.marks" -}}
labels: {{- include "tollgate.labels" . | nindent 2 }}
{{- with .annotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
