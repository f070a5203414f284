apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDomain: cluster.local
clusterDNS: ["@NODE_IP@"]
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: false}
  x509: {clientCAFile: "@ETC@/ca.crt"}
authorization: {mode: AlwaysAllow}
# Leave the machine's cgroups, OOM scores, firewall and /usr alone.
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/volume-plugins
# An image that is collected cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
featureGates:
  # With no cgroups, the resizing code crashes the kubelet when a pod is force-deleted.
  InPlacePodVerticalScaling: false
  KubeletCrashLoopBackOffMax: true
# Tests kill containers on purpose; do not make them wait minutes for a restart.
crashLoopBackOff: {maxContainerRestartPeriod: 2s}
