# Cases for `promtool test rules`. Each has series that must fire, beside some that must not.

rule_files: [../../monitoring/alerts.yml]

tests:
  - name: a store that stays down fires, and a blip does not
    interval: 1m
    input_series:
      - {series: 'limit_traffic_store_up{instance="a",store="dead"}', values: 1 0 0 0 1}
      - {series: 'limit_traffic_store_up{instance="a",store="blip"}', values: 1 1 0 1 1}
    alert_rule_test:
      - {eval_time: 1m, alertname: LimitTrafficStoreDown}
      - eval_time: 2m
        alertname: LimitTrafficStoreDown
        exp_alerts:
          - exp_labels: {severity: critical, instance: a, store: dead}
            exp_annotations:
              summary: Store dead is down for a
              description: Its on_error policy applies, so limits are no longer shared. nginx's error log has the cause.
      - {eval_time: 4m, alertname: LimitTrafficStoreDown}

  - name: a store that often fails fires, unless it is already down
    interval: 1m
    input_series:
      - {series: 'limit_traffic_store_up{instance="a",store="shaky"}', values: 1+0x20}
      - {series: 'limit_traffic_store_errors_total{instance="a",store="shaky"}', values: 0+10x20}
      - {series: 'limit_traffic_store_call_duration_seconds_count{instance="a",store="shaky"}', values: 0+90x20}
      - {series: 'limit_traffic_store_up{instance="a",store="sound"}', values: 1+0x20}
      - {series: 'limit_traffic_store_errors_total{instance="a",store="sound"}', values: 0+1x20}
      - {series: 'limit_traffic_store_call_duration_seconds_count{instance="a",store="sound"}', values: 0+99x20}
      - {series: 'limit_traffic_store_up{instance="a",store="dead"}', values: 0+0x20}
      - {series: 'limit_traffic_store_errors_total{instance="a",store="dead"}', values: 0+60x20}
      - {series: 'limit_traffic_store_call_duration_seconds_count{instance="a",store="dead"}', values: 0+0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: LimitTrafficStoreErrors}
      - eval_time: 15m
        alertname: LimitTrafficStoreErrors
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, store: shaky}
            exp_annotations:
              summary: 10% of calls to store shaky fail on a
              description: on_error decides those requests. Compare the store's latency with its timeout.

  - name: a zone fires from nine tenths of its capacity
    interval: 1m
    input_series:
      - {series: 'limit_traffic_keys{instance="a",zone="tight"}', values: 900+0x15}
      - {series: 'limit_traffic_capacity_keys{instance="a",zone="tight"}', values: 1000+0x15}
      - {series: 'limit_traffic_keys{instance="a",zone="roomy"}', values: 899+0x15}
      - {series: 'limit_traffic_capacity_keys{instance="a",zone="roomy"}', values: 1000+0x15}
    alert_rule_test:
      - {eval_time: 9m, alertname: LimitTrafficZoneNearlyFull}
      - eval_time: 10m
        alertname: LimitTrafficZoneNearlyFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, zone: tight}
            exp_annotations:
              summary: Zone tight is 90% full on a
              description: Beyond its capacity a zone can lose keys. Give it a larger size, and reload.

  - name: new evictions or overflows fire, and neither old ones nor a restart does
    interval: 1m
    input_series:
      - {series: 'limit_traffic_evictions_total{instance="a",zone="evicts"}', values: 0 0 5+0x10}
      - {series: 'limit_traffic_overflows_total{instance="a",zone="evicts"}', values: 0+0x12}
      - {series: 'limit_traffic_evictions_total{instance="a",zone="rejects"}', values: 0+0x12}
      - {series: 'limit_traffic_overflows_total{instance="a",zone="rejects"}', values: 0 0 5+0x10}
      - {series: 'limit_traffic_evictions_total{instance="a",zone="restarted"}', values: 70 70 0+0x10}
      - {series: 'limit_traffic_overflows_total{instance="a",zone="restarted"}', values: 0+0x12}
    alert_rule_test:
      - eval_time: 3m
        alertname: LimitTrafficZoneLosingKeys
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, zone: evicts}
            exp_annotations:
              summary: Zone evicts is losing keys on a
              description: &enlarge Counts are forgotten, or on_full decides for new keys. Give the zone a larger size, and reload.
          - exp_labels: {severity: warning, instance: a, zone: rejects}
            exp_annotations:
              summary: Zone rejects is losing keys on a
              description: *enlarge
      - {eval_time: 10m, alertname: LimitTrafficZoneLosingKeys}

  - name: a rules file that stays bad fires, and one caught half-written does not
    interval: 1m
    input_series:
      - {series: 'limit_traffic_rules_last_load_successful{instance="a",zone="plans"}', values: 1 0 0 0 1}
      - {series: 'limit_traffic_rules_last_load_successful{instance="a",zone="edited"}', values: 1 1 1 0 1}
    alert_rule_test:
      - eval_time: 3m
        alertname: LimitTrafficRulesFileBad
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, zone: plans}
            exp_annotations:
              summary: The rules file of zone plans is bad on a
              description: The last good rules stay in force, but nginx cannot reload or start. The status page has the cause.
      - {eval_time: 4m, alertname: LimitTrafficRulesFileBad}

  - name: refusals fire by their share over all machines, but not in a quiet zone or a dry run
    interval: 1m
    input_series:
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="flooded",result="rejected"}', values: 0+400x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="b",zone="flooded",result="passed"}', values: 0+600x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="usual",result="rejected"}', values: 0+200x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="usual",result="passed"}', values: 0+800x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="quiet",result="rejected"}', values: 0+30x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="trial",result="rejected"}', values: 0+0x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="trial",result="rejected_dry_run"}', values: 0+900x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: LimitTrafficHighRefusalShare}
      - eval_time: 15m
        alertname: LimitTrafficHighRefusalShare
        exp_alerts:
          - exp_labels: {severity: warning, job: nginx, zone: flooded}
            exp_annotations:
              summary: Zone flooded refuses 40% of its requests
              description: The heaviest keys on the status page tell a flood from a limit that is too tight.

  - name: time-outs in a queue fire by their share, even in a quiet zone, but not when they are rare or over
    interval: 1m
    input_series:
      - {series: 'limit_traffic_queue_timeouts_total{job="nginx",instance="a",zone="gpu"}', values: 0+2x20}
      - {series: 'limit_traffic_queue_timeouts_total{job="nginx",instance="b",zone="gpu"}', values: 0+0x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="gpu",result="rejected"}', values: 0+2x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="b",zone="gpu",result="delayed"}', values: 0+18x20}
      - {series: 'limit_traffic_queue_timeouts_total{job="nginx",instance="a",zone="rare"}', values: 0+4x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="rare",result="rejected"}', values: 0+4x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="rare",result="delayed"}', values: 0+96x20}
      - {series: 'limit_traffic_queue_timeouts_total{job="nginx",instance="a",zone="spike"}', values: 0+0x11 50+0x8}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="spike",result="rejected"}', values: 0+0x11 50+0x8}
      - {series: 'limit_traffic_queue_timeouts_total{job="nginx",instance="a",zone="idle"}', values: 0+0x20}
      - {series: 'limit_traffic_requests_total{job="nginx",instance="a",zone="idle",result="passed"}', values: 0+0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: LimitTrafficQueueTimeouts}
      - eval_time: 15m
        alertname: LimitTrafficQueueTimeouts
        exp_alerts:
          - exp_labels: {severity: warning, job: nginx, zone: gpu}
            exp_annotations:
              summary: 10% of requests time out in the queue of zone gpu
              description: The back end does not keep up. Add capacity, or shorten the queue so that it refuses at once.
