# The least that raywarden needs for a RayCluster named "example".
apiVersion: v1
kind: ServiceAccount
metadata:
  name: example-raywarden
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: example-raywarden
rules:
  # Follow the spec, record revisions and edit workersToDelete.
  - apiGroups: [ray.io]
    resources: [rayclusters]
    resourceNames: [example]
    verbs: [get, list, watch, patch]
  # Write conditions, state and endpoints.
  - apiGroups: [ray.io]
    resources: [rayclusters/status]
    resourceNames: [example]
    verbs: [patch]
  # Follow the head and the workers, stamp each with its revision, and label the guarded ones.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  # Remove the head, a removed group's workers, and any others with raywarden/removal: evict.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Find the head Service, its address and its ports.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  # Begin no drain that a disruption budget forbids.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Keep the guard: the budget that refuses an eviction which would lose work.
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    resourceNames: [example-raywarden-guard]
    verbs: [create, patch]
  # Report changes where `kubectl describe` shows them.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: example-raywarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: example-raywarden
subjects:
  - kind: ServiceAccount
    name: example-raywarden
---
# Kubernetes puts the account's token here.
apiVersion: v1
kind: Secret
metadata:
  name: example-raywarden
  annotations:
    kubernetes.io/service-account.name: example-raywarden
type: kubernetes.io/service-account-token
