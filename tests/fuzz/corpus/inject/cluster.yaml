apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: a, namespace: b, annotations: {raywarden/removal: evict}}
spec:
  headGroupSpec: {template: {spec: {containers: [&ray {name: ray, image: 'ray:1'}]}}}
  workerGroupSpecs:
  - groupName: g
    template:
      spec:
        terminationGracePeriodSeconds: 5
        containers:
        - <<: *ray
          lifecycle: {preStop: {exec: {command: [sleep, "5"]}}}
  - template: {spec: {containers: [{lifecycle: {preStop: {sleep: {seconds: 5}}}}]}}
