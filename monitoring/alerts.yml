# Prometheus alerts for the /metrics route of limit_traffic_api. List this file under `rule_files`.

groups:
  - name: limit_traffic
    rules:
      - alert: LimitTrafficStoreDown
        expr: limit_traffic_store_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: Store {{ $labels.store }} is down for {{ $labels.instance }}
          description: Its on_error policy applies, so limits are no longer shared. nginx's error log has the cause.

      # A store that fails now and then may be up at every scrape.
      - alert: LimitTrafficStoreErrors
        expr: |
          rate(limit_traffic_store_errors_total[5m])
            / (rate(limit_traffic_store_errors_total[5m]) + rate(limit_traffic_store_call_duration_seconds_count[5m]))
            > 0.05
          and limit_traffic_store_up == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of calls to store {{ $labels.store }} fail on {{ $labels.instance }}'
          description: on_error decides those requests. Compare the store's latency with its timeout.

      - alert: LimitTrafficZoneNearlyFull
        expr: limit_traffic_keys / limit_traffic_capacity_keys >= 0.9
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Zone {{ $labels.zone }} is {{ $value | humanizePercentage }} full on {{ $labels.instance }}
          description: Beyond its capacity a zone can lose keys. Give it a larger size, and reload.

      - alert: LimitTrafficZoneLosingKeys
        expr: rate(limit_traffic_evictions_total[5m]) + rate(limit_traffic_overflows_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: Zone {{ $labels.zone }} is losing keys on {{ $labels.instance }}
          description: Counts are forgotten, or on_full decides for new keys. Give the zone a larger size, and reload.

      - alert: LimitTrafficRulesFileBad
        expr: limit_traffic_rules_last_load_successful == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The rules file of zone {{ $labels.zone }} is bad on {{ $labels.instance }}
          description: The last good rules stay in force, but nginx cannot reload or start. The status page has the cause.

      # Over all machines. Dry runs are no refusals, and a share of under one request a second means little.
      - alert: LimitTrafficHighRefusalShare
        expr: |
          sum by (job, zone) (rate(limit_traffic_requests_total{result="rejected"}[5m]))
            / (sum by (job, zone) (rate(limit_traffic_requests_total[5m])) >= 1)
            > 0.25
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Zone {{ $labels.zone }} refuses {{ $value | humanizePercentage }} of its requests
          description: The heaviest keys on the status page tell a flood from a limit that is too tight.

      # A slow back end may get only a few requests a minute, so this alert has no least rate.
      - alert: LimitTrafficQueueTimeouts
        expr: |
          sum by (job, zone) (rate(limit_traffic_queue_timeouts_total[5m]))
            / sum by (job, zone) (rate(limit_traffic_requests_total[5m]))
            > 0.05
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value | humanizePercentage }} of requests time out in the queue of zone {{ $labels.zone }}'
          description: The back end does not keep up. Add capacity, or shorten the queue so that it refuses at once.
