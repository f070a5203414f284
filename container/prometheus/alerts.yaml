groups:
  - name: raywarden
    rules:
      - alert: RayHeadUnhealthy
        expr: raywarden_head_state{state="Unhealthy"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The head of {{ $labels.namespace }}/{{ $labels.ray_cluster }} is unhealthy.
      - alert: RayHeadCheckFailing
        expr: raywarden_check_state{state=~"failed|unknown"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            The check {{ $labels.check }} of {{ $labels.namespace }}/{{ $labels.ray_cluster }}
            does not pass.
      - alert: RayRolloutStuck
        expr: >-
          raywarden_rollout_state{reason=~"DeletionStuck|DrainTimedOut|HeadOutdated|InvalidSetting|NoBudget|ProgressDeadlineExceeded|Unsupported"}
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The group {{ $labels.group }} of {{ $labels.namespace }}/{{ $labels.ray_cluster }}
            is stuck: {{ $labels.reason }}.
      - alert: RayWorkCutShort
        expr: increase(raywarden_work_cut_short_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            A worker of {{ $labels.namespace }}/{{ $labels.ray_cluster }} was removed with work
            on it: {{ $labels.cause }}.
      - alert: RaywardenDown
        expr: up{job="raywarden"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: raywarden in {{ $labels.namespace }}/{{ $labels.ray_cluster }} does not answer.
