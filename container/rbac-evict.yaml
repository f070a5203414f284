# Needed beside rbac.yaml only with the annotation `raywarden/removal: evict`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: example-raywarden-evict
rules:
  # Remove drained workers through the Eviction API.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: example-raywarden-evict
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: example-raywarden-evict
subjects:
  - kind: ServiceAccount
    name: example-raywarden
