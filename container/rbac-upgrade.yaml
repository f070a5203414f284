# Needed beside rbac.yaml only for a RayService with the annotation `raywarden/upgrade: in-place`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: example-raywarden-upgrade
rules:
  # Read the service's settings and worker groups.
  - apiGroups: [ray.io]
    resources: [rayservices]
    resourceNames: [example]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: example-raywarden-upgrade
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: example-raywarden-upgrade
subjects:
  - kind: ServiceAccount
    name: example-raywarden
