# Only a comment
---
{kind: ConfigMap, data: {a: b}} # passes through
...
%YAML 1.1
---
apiVersion: ray.io/v1
kind: RayService
metadata: {name: a}
spec:
  8080: [0755, 1e3, -0, ~, on, "on", !!str 5, "\e\0é"]
  0 :: a key that gains quotes
  folded: >
    a
    b
  kept: |+
    c

  rayClusterConfig: {headGroupSpec: {template: {spec: {containers: [{}]}}}}
