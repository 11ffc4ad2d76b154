apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: tollgate-critical
  labels: {{- include "tollgate.labels" . | nindent 4 }}
value: 1000000000
description: For Tollgate's own pods, on which every gated namespace depends.
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: aaq-operator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tollgate.labels" . | nindent 4 }}
spec:
  replicas: 2
  selector:
    matchLabels: {name: aaq-operator, operator.aaq.kubevirt.io: ""}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels:
        name: aaq-operator
        operator.aaq.kubevirt.io: ""
        {{- include "tollgate.labels" . | nindent 8 }}
    spec:
      serviceAccountName: aaq-operator
      priorityClassName: tollgate-critical
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {name: aaq-operator, operator.aaq.kubevirt.io: ""}
          matchLabelKeys: [pod-template-hash]
      {{- include "tollgate.pod" . | nindent 6 }}
      containers:
        - name: aaq-operator
          {{- include "tollgate.container" . | nindent 10 }}
          args:
            - operator
            - --namespace
            - {{ .Release.Namespace | quote }}
            - {{ ternary "--hyperconverged" "--create-aaq" .Values.hyperconverged }}
          env:
            - name: OPERATOR_VERSION
              value: {{ .Chart.AppVersion | quote }}
            - name: CONTROLLER_IMAGE
              value: {{ include "tollgate.image" . | quote }}
            - name: MONITORING_NAMESPACE
              value: {{ .Values.monitoringNamespace | quote }}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
          readinessProbe:
            httpGet: {path: /readyz, port: 8080, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 3
          livenessProbe:
            httpGet: {path: /healthz, port: 8080, scheme: HTTP}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
