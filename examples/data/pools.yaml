# Two pools for the emulator's cluster:
#
#     cargo run --example manifest -- apply examples/data/pools.yaml
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerNodePool
metadata:
  name: web
  annotations:
    cnrm.cloud.google.com/project-id: demo-project
    cnrm.cloud.google.com/deletion-policy: abandon
spec:
  location: us-central1-a
  clusterRef:
    external: demo
  nodeCount: 3
  nodeConfig:
    machineType: e2-standard-4
    labels:
      tier: web
---
apiVersion: container.cnrm.cloud.google.com/v1beta1
kind: ContainerNodePool
metadata:
  name: batch
  annotations:
    cnrm.cloud.google.com/project-id: demo-project
spec:
  location: us-central1-a
  clusterRef:
    external: demo
  autoscaling:
    minNodeCount: 0
    maxNodeCount: 10
  nodeConfig:
    machineType: e2-standard-8
    spot: true
    taint:
    - key: workload
      value: batch
      effect: NO_SCHEDULE
