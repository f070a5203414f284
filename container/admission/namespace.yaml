# What policy.yaml needs in a namespace. Without it, that namespace's labelled clusters are refused.
#
# No pod is made from this template: the policy copies its parts. Put your image in both places.
apiVersion: v1
kind: PodTemplate
metadata:
  name: raywarden
template:
  spec:
    initContainers:
      - name: raywarden # for the head
        image: localhost/raywarden:dev
        restartPolicy: Always
        args: [run]
        env:
          - name: RAYWARDEN_POD
            valueFrom: {fieldRef: {fieldPath: metadata.name}}
          - name: RAYWARDEN_NAMESPACE
            valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          - name: RAYWARDEN_CLUSTER
            valueFrom: {fieldRef: {fieldPath: "metadata.labels['ray.io/cluster']"}}
        ports:
          - {name: raywarden, containerPort: 9265}
        readinessProbe:
          httpGet: {path: /readyz, port: 9265}
          periodSeconds: 1
          timeoutSeconds: 3
          failureThreshold: 2
        livenessProbe:
          httpGet: {path: /livez, port: 9265}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {memory: 128Mi}
        securityContext: &restricted
          runAsNonRoot: true
          runAsUser: 65532
          runAsGroup: 65532
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
          - name: raywarden-token
            mountPath: /var/run/secrets/kubernetes.io/serviceaccount
            readOnly: true
    containers:
      - name: raywarden-install # an init container for the workers
        image: localhost/raywarden:dev
        args: [install, /opt/raywarden]
        resources:
          requests: {cpu: 100m, memory: 32Mi}
          limits: {cpu: 100m, memory: 32Mi}
        securityContext: *restricted
        volumeMounts:
          - {name: raywarden-bin, mountPath: /opt/raywarden}
    volumes:
      - name: raywarden-token
        secret: {secretName: raywarden, optional: true}
      - name: raywarden-bin
        emptyDir: {}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: raywarden
---
# The rules of ../rbac.yaml, for every RayCluster in the namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: raywarden
rules:
  - {apiGroups: [ray.io], resources: [rayclusters], verbs: [get, list, watch, patch]}
  - {apiGroups: [ray.io], resources: [rayclusters/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [create, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: raywarden
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: raywarden}
subjects:
  - {kind: ServiceAccount, name: raywarden}
---
# Kubernetes puts the account's token here.
apiVersion: v1
kind: Secret
metadata:
  name: raywarden
  annotations:
    kubernetes.io/service-account.name: raywarden
type: kubernetes.io/service-account-token
