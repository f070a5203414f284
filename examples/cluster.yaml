# A plain RayCluster, without raywarden, that is small enough for the test bed.
# Elsewhere, replace the image with one such as rayproject/ray:2.54.0.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: example
spec:
  rayVersion: "2.54.0"
  authOptions: {mode: token} # Ray 2.61 does not start without a token
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      object-store-memory: "200000000"
    template:
      spec:
        containers:
          - name: ray-head
            image: ray:2.54.0
            resources:
              requests: {cpu: 100m, memory: 1Gi}
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      minReplicas: 0
      maxReplicas: 10
      rayStartParams:
        num-cpus: "1"
        object-store-memory: "200000000"
      template:
        spec:
          containers:
            - name: ray-worker
              image: ray:2.54.0
              env:
                - {name: VERSION, value: one}
              resources:
                requests: {cpu: 100m, memory: 1Gi}
