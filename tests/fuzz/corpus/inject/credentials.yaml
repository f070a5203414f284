apiVersion: ray.io/v1
kind: RayJob
metadata: {generateName: a-}
spec:
  rayClusterSpec:
    authOptions: {mode: token, secretName: s}
    tlsOptions: {enabled: yes}
    headGroupSpec:
      rayStartParams: {port: "6380"}
      template:
        spec:
          serviceAccountName: default
          automountServiceAccountToken: true
          containers:
          - env: [{name: RAY_TLS_CA_CERT, value: /tls/ca}]
            envFrom: [{secretRef: {name: s}}]
            volumeMounts: [{name: tls, mountPath: /tls}]
            ports: [{containerPort: 80}]
