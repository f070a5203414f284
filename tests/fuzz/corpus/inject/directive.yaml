{kind: Service}
...
%YAML 1.1
---
{kind: Secret}
