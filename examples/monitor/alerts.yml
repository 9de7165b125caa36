# Prometheus rules for the views of link.sql, and for weirq itself. The scrape job is taken to be named weirq.
groups:
  - name: weirq
    rules:
      - alert: MonitorDown
        # The other rules have no series to test then.
        expr: up{job="weirq"} == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} is not running, or its interface is down"
      - alert: LinkSilent
        expr: weirq_link_packets == 0
        for: 30s
        annotations:
          summary: "{{ $labels.instance }} has seen no packet for 30 seconds"
      - alert: HeavySender
        # 100 Mbit/s, in windows of ten seconds.
        expr: weirq_talkers_bytes * 8 / 10 > 100e6
        for: 5m
        annotations:
          summary: "{{ $labels.src }} has sent over 100 Mbit/s for five minutes"
      - alert: WindowsStopped
        expr: time() - weirq_query_window_end_timestamp_seconds{query="link"} > 60
        annotations:
          summary: "{{ $labels.instance }} has closed no window for a minute"
      - alert: PacketsDropped
        expr: rate(weirq_packets_kernel_dropped_total[5m]) + rate(weirq_packets_interface_dropped_total[5m]) > 0
        for: 10m
        annotations:
          summary: "{{ $labels.instance }} is dropping packets before it can read them"
      - alert: WindowsLost
        expr: increase(weirq_query_lost_windows_total[10m]) > 0
        annotations:
          summary: "Query {{ $labels.query }} has no row for some windows, whose packets were lost"
      - alert: QueryFailed
        expr: weirq_query_failed == 1
        annotations:
          summary: "Query {{ $labels.query }} has failed on {{ $labels.instance }}"
