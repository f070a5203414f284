{kind: Role, metadata: {name: a-raywarden}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: a}
spec:
  headGroupSpec:
    template:
      spec:
        serviceAccountName: a-raywarden
        initContainers: [{name: raywarden, image: b, args: [run], volumeMounts: []}]
        containers: [{}]
  workerGroupSpecs:
  - template:
      spec:
        terminationGracePeriodSeconds: 120
        initContainers:
        - name: raywarden-install
          env: [{name: RAYWARDEN_ORIGINALS, value: '{"terminationGracePeriodSeconds":5}'}]
        containers: [{lifecycle: {preStop: {exec: {command: [/raywarden, --, a]}}}}]
