# Merge this into your Prometheus configuration.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: raywarden
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - {role: pod, label: ray.io/node-type=head}
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name, __meta_kubernetes_pod_phase]
        regex: raywarden;Running
        action: keep
      - source_labels: [__meta_kubernetes_namespace]
        target_label: namespace
      - source_labels: [__meta_kubernetes_pod_label_ray_io_cluster]
        target_label: ray_cluster
