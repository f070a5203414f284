# A post-renderer for Helm 4. It needs raywarden on the PATH.
apiVersion: v1
type: postrenderer/v1
name: raywarden
version: 0.1.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: raywarden
      args: [inject, -f, "-"]
