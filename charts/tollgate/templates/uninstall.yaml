{{- /*
Helm knows only the operator. Deleting just that would leave the webhooks, the gates and the finalizers with no one to
remove them, so this hook runs `tollgate uninstall` first. It has an account of its own, since it deletes the
operator's, and that account exists only while the hook runs.
*/}}
{{- $hook := dict "helm.sh/hook" "pre-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $rules := .Files.Get "generated/uninstall-rules.yaml" | fromYaml }}
{{ include "tollgate.account" (dict "namespace" .Release.Namespace "name" "tollgate-uninstall" "clusterRole" "tollgate-uninstall" "rules" $rules "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: tollgate-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tollgate.labels" . | nindent 4 }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 2
  template:
    spec:
      serviceAccountName: tollgate-uninstall
      restartPolicy: Never
      {{- include "tollgate.pod" . | nindent 6 }}
      containers:
        - name: uninstall
          {{- include "tollgate.container" . | nindent 10 }}
          args: [uninstall, --yes, --namespace, {{ .Release.Namespace | quote }}]
