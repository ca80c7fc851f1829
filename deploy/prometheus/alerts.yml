# Alert rules for the metrics of `nmt-bpf --listen`. alerts.test.yml tests them.
groups:
  - name: nmt-bpf
    rules:
      # A verdict can lapse for a reading or two, which must not start the hour again.
      - alert: NativeMemoryLeak
        expr: quantile_over_time(0.5, nmt_bpf_site_growth_bytes_per_second[5m]) * 3600 > 10 * 2^20
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.process }} (pid {{ $labels.pid }}) has grown for an hour at
            {{ $labels.site }}, now by {{ humanize1024 $value }}B an hour.

      # By RSS alone, so it also sees growth that has no site.
      - alert: MemoryLimitApproaching
        expr: >-
          (nmt_bpf_cgroup_limit_bytes - nmt_bpf_cgroup_charged_bytes)
          / (deriv(nmt_bpf_resident_bytes[30m]) > 0) < 2 * 3600
          and delta(nmt_bpf_resident_bytes[5m]) > 0
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: >-
            At this rate, {{ $labels.process }} (pid {{ $labels.pid }}) reaches its cgroup's memory
            limit in {{ humanizeDuration $value }}.

      - alert: TracedProcessOOMKilled
        expr: increase(nmt_bpf_oom_kills_total[15m]) > 0
        labels:
          severity: critical
        annotations:
          summary: >-
            A process was killed for lack of memory. http://{{ $labels.instance }}/ shows what it
            held.

      - alert: AllocatorHoldsFreeMemory
        expr: >-
          (nmt_bpf_category_resident_bytes{category="Allocator Free"} > 256 * 2^20)
          / ignoring (category) nmt_bpf_resident_bytes > 0.5
        for: 1h
        labels:
          severity: info
        annotations:
          summary: >-
            {{ humanizePercentage $value }} of the RSS of {{ $labels.process }}
            (pid {{ $labels.pid }}) is free heap. That is fragmentation, not a leak.

      - alert: TracerLosingEvents
        expr: increase(nmt_bpf_lost_events_total[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Events from {{ $labels.process }} (pid {{ $labels.pid }}) keep being lost, so its
            figures are estimates. Give the tracer more CPU or a larger --ring-size.

      - alert: TracingOverheadHigh
        expr: nmt_bpf_overhead_ratio > 0.15
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            Tracing slows {{ $labels.process }} (pid {{ $labels.pid }}) by about
            {{ humanizePercentage $value }}. Lower --max-overhead, or use --level minimal.

      # It finds tracers by their own series, so the job can have any name.
      - alert: TracerDown
        expr: up == 0 and on (job, instance) last_over_time(nmt_bpf_processes[1h])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The tracer at {{ $labels.instance }} is not answering, or has stopped reading.
