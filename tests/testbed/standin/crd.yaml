# The stand-in's RayCluster: KubeRay's columns, defaults and merge rules, and
# a schema only for the fields that raywarden or the stand-in depend on.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayclusters.ray.io
spec:
  group: ray.io
  scope: Namespaced
  names: {kind: RayCluster, plural: rayclusters, singular: raycluster, categories: [all]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: desired workers, type: integer, jsonPath: .status.desiredWorkerReplicas}
        - {name: available workers, type: integer, jsonPath: .status.availableWorkerReplicas}
        - {name: cpus, type: string, jsonPath: .status.desiredCPU}
        - {name: memory, type: string, jsonPath: .status.desiredMemory}
        - {name: gpus, type: string, jsonPath: .status.desiredGPU}
        - {name: tpus, type: string, jsonPath: .status.desiredTPU, priority: 1}
        - {name: status, type: string, jsonPath: .status.state}
        - {name: age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: head pod IP, type: string, jsonPath: .status.head.podIP, priority: 1}
        - {name: head service IP, type: string, jsonPath: .status.head.serviceIP, priority: 1}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [headGroupSpec]
              properties:
                headGroupSpec: &open {type: object, x-kubernetes-preserve-unknown-fields: true}
                workerGroupSpecs:
                  type: array # atomic, as a list is by default
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [groupName, template]
                    properties:
                      groupName: &string {type: string}
                      replicas: {type: integer, default: 0}
                      minReplicas: {type: integer, default: 0}
                      maxReplicas: {type: integer, default: 2147483647}
                      numOfHosts: {type: integer, default: 1}
                      priority: {type: integer, default: 0}
                      rayStartParams: &strings {type: object, additionalProperties: *string}
                      template: *open
                      scaleStrategy:
                        type: object
                        properties:
                          workersToDelete: {type: array, items: *string}
            status:
              type: object
              properties:
                state: *string
                reason: *string
                stateTransitionTimes: *strings
                lastUpdateTime: &time {type: string, format: date-time}
                observedGeneration: &integer {type: integer}
                desiredWorkerReplicas: *integer
                availableWorkerReplicas: *integer
                readyWorkerReplicas: *integer
                minWorkerReplicas: *integer
                maxWorkerReplicas: *integer
                desiredCPU: *string
                desiredMemory: *string
                desiredGPU: *string
                desiredTPU: *string
                endpoints: *strings
                head:
                  type: object
                  properties:
                    podIP: *string
                    podName: *string
                    serviceIP: *string
                    serviceName: *string
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: *string
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, pattern: "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"}
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: *time
                      observedGeneration: {type: integer, minimum: 0}
