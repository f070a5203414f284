# A RayCluster with raywarden beside its head, and its hook in the workers.
# Apply rbac.yaml first.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: example
spec:
  rayVersion: "2.61.0"
  authOptions: {mode: token} # Ray 2.61 does not start without a token
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
    template:
      spec:
        initContainers:
          - name: raywarden
            # Push the image that scripts/image builds, and put its name here.
            image: localhost/raywarden:dev
            # This makes the init container a native sidecar.
            restartPolicy: Always
            args: [run]
            # Optional, but right even with hostNetwork or an unreachable API server.
            env:
              - name: RAYWARDEN_POD
                valueFrom:
                  fieldRef:
                    fieldPath: metadata.name
              - name: RAYWARDEN_NAMESPACE
                valueFrom:
                  fieldRef:
                    fieldPath: metadata.namespace
              - name: RAYWARDEN_CLUSTER
                valueFrom:
                  fieldRef:
                    fieldPath: metadata.labels['ray.io/cluster']
              # Ray's token, from the Secret that the operator names after the cluster.
              - name: RAY_AUTH_MODE
                value: token
              - name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef:
                    name: example
                    key: auth_token
            ports:
              - name: raywarden
                containerPort: 9265
            # Add no startupProbe: Ray starts only once the sidecar has started.
            readinessProbe:
              httpGet:
                path: /readyz
                port: 9265
              periodSeconds: 1
              timeoutSeconds: 3
              failureThreshold: 2
            livenessProbe:
              httpGet:
                path: /livez
                port: 9265
              periodSeconds: 10
              timeoutSeconds: 5
              failureThreshold: 6
            resources:
              requests:
                cpu: 10m
                memory: 32Mi
              limits:
                memory: 128Mi
            securityContext:
              runAsNonRoot: true
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities:
                drop: [ALL]
              seccompProfile:
                type: RuntimeDefault
            volumeMounts:
              - name: raywarden-token
                mountPath: /var/run/secrets/kubernetes.io/serviceaccount
                readOnly: true
        containers:
          - name: ray-head
            image: rayproject/ray:2.61.0
            resources:
              requests:
                cpu: 500m
                memory: 2Gi
              limits:
                cpu: "1"
                memory: 4Gi
        volumes:
          # Only the sidecar mounts this, so the code that Ray runs gains no right.
          - name: raywarden-token
            secret:
              secretName: example-raywarden
              optional: true # or Redis could not be cleaned up once it is gone
  workerGroupSpecs:
    - groupName: workers
      replicas: 3
      minReplicas: 0
      maxReplicas: 10
      rayStartParams: {}
      template:
        spec:
          # The hook's --grace, for which a deleted worker may go on with its work, and 30 s to exit.
          terminationGracePeriodSeconds: 3630
          initContainers:
            - name: raywarden-install
              image: localhost/raywarden:dev
              args: [install, /opt/raywarden]
              resources:
                requests: {cpu: 100m, memory: 32Mi}
                limits: {cpu: 100m, memory: 32Mi}
              securityContext:
                runAsNonRoot: true
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
                seccompProfile:
                  type: RuntimeDefault
              volumeMounts:
                - name: raywarden-bin
                  mountPath: /opt/raywarden
          volumes:
            - name: raywarden-bin
              emptyDir: {}
          containers:
            - name: ray-worker
              image: rayproject/ray:2.61.0
              # Drains the worker first, whoever deletes it.
              lifecycle:
                preStop:
                  exec:
                    command: [/opt/raywarden/raywarden, drain, --self, --grace=1h]
              volumeMounts:
                - name: raywarden-bin
                  mountPath: /opt/raywarden
                  readOnly: true
              resources:
                requests:
                  cpu: 250m
                  memory: 1Gi
                limits:
                  cpu: "1"
                  memory: 1Gi
