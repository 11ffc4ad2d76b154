{{- $rules := .Files.Get "generated/operator-rules.yaml" | fromYaml }}
{{- if .Values.hyperconverged }}
{{- $_ := set $rules "cluster" (concat $rules.cluster $rules.hyperconverged) }}
{{- end }}
{{ include "tollgate.account" (dict "namespace" .Release.Namespace "name" "aaq-operator" "clusterRole" "aaq-operator-cluster" "rules" $rules) }}
