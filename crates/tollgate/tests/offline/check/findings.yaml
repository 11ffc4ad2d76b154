apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata: {name: team}
spec:
  hard:
    cpu: 1.5
    cpu/vm: 4
    requests.storage: 10Gi
    services: 0
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: trial
  annotations: {tollgate.dev/mode: Audit}
spec:
  hard: {pods: 1}
---
apiVersion: batch/v1
kind: Job
metadata: {name: crunch}
spec:
  parallelism: 5
  template:
    spec:
      containers:
        - name: main
          resources:
            limits:
              cpu: .5
              memory: 512m
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: archive}
spec:
  resources:
    requests: {storage: 1Ti}
---
apiVersion: v1
kind: Service
metadata: {name: front}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: tools}
spec:
  template:
    spec:
      containers: [{name: main}]
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: mystery}
spec:
  runStrategy: Always
  instancetype: {name: u1.huge}
  template:
    spec:
      domain: {}
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders}
spec: {instances: 3}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: front}
spec: {secretName: front}
