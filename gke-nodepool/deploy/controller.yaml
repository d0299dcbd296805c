# Two replicas of the `controller` example, for every namespace. Set the image and --project.
# docs/controller.md has the steps, and how to narrow this to some namespaces.
apiVersion: v1
kind: Namespace
metadata:
  name: gke-nodepool
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gke-nodepool
  namespace: gke-nodepool
---
# For some namespaces only, bind this by a RoleBinding in each.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gke-nodepool-objects
rules:
- apiGroups: [container.cnrm.cloud.google.com]
  resources: [containernodepools]
  verbs: [get, list, watch, patch]
- apiGroups: [container.cnrm.cloud.google.com]
  resources: [containernodepools/status]
  verbs: [patch]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
# For its project-id annotation.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# What a pool can refer to by name.
- apiGroups: [container.cnrm.cloud.google.com]
  resources: [containerclusters]
  verbs: [get]
- apiGroups: [compute.cnrm.cloud.google.com]
  resources: [computenetworks, computenodegroups, computeresourcepolicies, computesubnetworks]
  verbs: [get]
- apiGroups: [iam.cnrm.cloud.google.com]
  resources: [iamserviceaccounts]
  verbs: [get]
- apiGroups: [kms.cnrm.cloud.google.com]
  resources: [kmscryptokeys]
  verbs: [get]
- apiGroups: [secretmanager.cnrm.cloud.google.com]
  resources: [secretmanagersecretversions]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gke-nodepool-objects
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gke-nodepool-objects}
subjects:
- {kind: ServiceAccount, namespace: gke-nodepool, name: gke-nodepool}
---
# No pool is deleted unless the CRD is seen to stay.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gke-nodepool-crd
rules:
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [containernodepools.container.cnrm.cloud.google.com]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gke-nodepool-crd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gke-nodepool-crd}
subjects:
- {kind: ServiceAccount, namespace: gke-nodepool, name: gke-nodepool}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: gke-nodepool-election
  namespace: gke-nodepool
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [gke-nodepool]
  verbs: [get, update]
# Kubernetes cannot limit a create by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: gke-nodepool-election
  namespace: gke-nodepool
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gke-nodepool-election}
subjects:
- {kind: ServiceAccount, namespace: gke-nodepool, name: gke-nodepool}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gke-nodepool
  namespace: gke-nodepool
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: gke-nodepool}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gke-nodepool}
    spec:
      serviceAccountName: gke-nodepool
      # Ten seconds for running passes, and three slow calls to hand the Lease on.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: gke-nodepool}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: registry.invalid/gke-nodepool-controller
        args: [--in-cluster, --gcp, --project=YOUR_PROJECT]
        resources:
          requests: {cpu: 50m, memory: 128Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
