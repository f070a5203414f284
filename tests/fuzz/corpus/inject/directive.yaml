{kind: Service}
...
%YAML 1.1
---
{kind: Secret}
---
# Only a comment
%YAML 1.1
---
{kind: Secret}
