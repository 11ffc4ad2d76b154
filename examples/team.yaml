# A team's quota, and what it wants to run. Try: tollgate check -f examples/team.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    application-aware-quota/enable-gating: ""
---
apiVersion: aaq.kubevirt.io/v1alpha1
kind: ApplicationAwareResourceQuota
metadata:
  name: budget
  namespace: shop
spec:
  hard:
    requests.cpu: 4
    requests.memory: 16Gi
    requests.cpu/vmi: 8
    requests.memory/vmi: 16Gi
    requests.storage: 100Gi
---
apiVersion: instancetype.kubevirt.io/v1beta1
kind: VirtualMachineClusterInstancetype
metadata:
  name: u1.large
spec:
  cpu: {guest: 2}
  memory: {guest: 8Gi}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: billing
  namespace: shop
spec:
  runStrategy: Always
  instancetype:
    name: u1.large
  dataVolumeTemplates:
    - metadata:
        name: billing-root
      spec:
        source:
          registry: {url: "docker://quay.io/containerdisks/fedora:42"}
        storage:
          volumeMode: Block
          resources:
            requests: {storage: 30Gi}
  template:
    spec:
      domain:
        devices: {}
      volumes:
        - name: root
          dataVolume: {name: billing-root}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: shop
spec:
  replicas: 2
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: postgres
          image: postgres:17
          resources:
            limits: {cpu: 1, memory: 2Gi}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 6
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: nginx
          image: nginx:1.29
          resources:
            requests: {cpu: 500m, memory: 512Mi}
