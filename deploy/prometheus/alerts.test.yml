# promtool test rules alerts.test.yml
# Each alert has a case that must fire, and near misses that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a lasting leak fires through a lapse; a slow one and a warm-up do not
    interval: 1m
    input_series:
      - series: nmt_bpf_site_growth_bytes_per_second{pid="7", process="api", site="reply (a.c:31)"}
        values: 10240x30 stale _ 10240x60
      - series: nmt_bpf_site_growth_bytes_per_second{pid="7", process="api", site="slow (a.c:50)"}
        values: 1000x90
      - series: nmt_bpf_site_growth_bytes_per_second{pid="7", process="api", site="warm (a.c:70)"}
        values: 900000x40 stale
    alert_rule_test:
      - {alertname: NativeMemoryLeak, eval_time: 55m}
      - alertname: NativeMemoryLeak
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, pid: "7", process: api, site: "reply (a.c:31)"}
            exp_annotations:
              summary: api (pid 7) has grown for an hour at reply (a.c:31), now by 35.16MiB an hour.

  - name: the limit is near for a process that grows, and not for one that levelled off or has room
    interval: 1m
    input_series:
      - {series: 'nmt_bpf_resident_bytes{pid="7", process="api"}', values: 0+61440x60}
      - {series: 'nmt_bpf_cgroup_charged_bytes{pid="7", process="api"}', values: 0+61440x60}
      - {series: 'nmt_bpf_cgroup_limit_bytes{pid="7", process="api"}', values: 6144000x60}
      - {series: 'nmt_bpf_resident_bytes{pid="8"}', values: 0+614400x9 6000000x50}
      - {series: 'nmt_bpf_cgroup_charged_bytes{pid="8"}', values: 0+614400x9 6000000x50}
      - {series: 'nmt_bpf_cgroup_limit_bytes{pid="8"}', values: 6144000x60}
      - {series: 'nmt_bpf_resident_bytes{pid="9"}', values: 0+61440x60}
      - {series: 'nmt_bpf_cgroup_charged_bytes{pid="9"}', values: 0+61440x60}
      - {series: 'nmt_bpf_cgroup_limit_bytes{pid="9"}', values: 61440000x60}
    alert_rule_test:
      - alertname: MemoryLimitApproaching
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, pid: "7", process: api}
            exp_annotations:
              summary: At this rate, api (pid 7) reaches its cgroup's memory limit in 1h 10m 0s.

  - name: a kill fires at once, and ends by itself
    interval: 1m
    input_series:
      - {series: 'nmt_bpf_oom_kills_total{instance="a:9464"}', values: 0x9 1x30}
    alert_rule_test:
      - {alertname: TracedProcessOOMKilled, eval_time: 9m}
      - alertname: TracedProcessOOMKilled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, instance: "a:9464"}
            exp_annotations:
              summary: A process was killed for lack of memory. http://a:9464/ shows what it held.
      - {alertname: TracedProcessOOMKilled, eval_time: 30m}

  - name: free heap must be both large and most of the RSS
    interval: 1m
    input_series:
      - series: nmt_bpf_category_resident_bytes{pid="7", process="api", category="Allocator Free"}
        values: 600000000x70
      - {series: 'nmt_bpf_resident_bytes{pid="7", process="api"}', values: 1000000000x70}
      - series: nmt_bpf_category_resident_bytes{pid="8", category="Allocator Free"}
        values: 6000000x70
      - {series: 'nmt_bpf_resident_bytes{pid="8"}', values: 10000000x70}
      - series: nmt_bpf_category_resident_bytes{pid="9", category="Allocator Free"}
        values: 600000000x70
      - {series: 'nmt_bpf_resident_bytes{pid="9"}', values: 9000000000x70}
    alert_rule_test:
      - alertname: AllocatorHoldsFreeMemory
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, pid: "7", process: api}
            exp_annotations:
              summary: >-
                60% of the RSS of api (pid 7) is free heap. That is fragmentation, not a leak.

  - name: losses and overhead must last
    interval: 1m
    input_series:
      - {series: 'nmt_bpf_lost_events_total{pid="7", process="api"}', values: 0+100x30}
      - {series: 'nmt_bpf_lost_events_total{pid="8"}', values: 0x16 5000x13}
      - {series: 'nmt_bpf_overhead_ratio{pid="7", process="api"}', values: 0.4x30}
      - {series: 'nmt_bpf_overhead_ratio{pid="8"}', values: 0.01x16 0.4x13}
    alert_rule_test:
      - alertname: TracerLosingEvents
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, pid: "7", process: api}
            exp_annotations:
              summary: >-
                Events from api (pid 7) keep being lost, so its figures are estimates. Give the
                tracer more CPU or a larger --ring-size.
      - alertname: TracingOverheadHigh
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, pid: "7", process: api}
            exp_annotations:
              summary: >-
                Tracing slows api (pid 7) by about 40%. Lower --max-overhead, or use --level
                minimal.

  - name: only a tracer's scrape counts
    interval: 1m
    input_series:
      - {series: 'up{job="pods", instance="a:9464"}', values: 1x9 0x20}
      - {series: 'nmt_bpf_processes{job="pods", instance="a:9464"}', values: 1x9 stale}
      - {series: 'up{job="pods", instance="b:8080"}', values: 1x9 0x20}
    alert_rule_test:
      - alertname: TracerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: pods, instance: "a:9464"}
            exp_annotations:
              summary: The tracer at a:9464 is not answering, or has stopped reading.
