# promtool test rules monitoring/alerts.test.yml
# Each case holds a series that must fire beside one that must not.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="fleetgauge",instance="a"}', values: 1 0x5}
      - {series: 'up{job="fleetgauge",instance="b"}', values: 1 0 1x4}
      - {series: 'fleetgauge_database_up{instance="a"}', values: 1x5}
      - {series: 'fleetgauge_database_up{instance="b"}', values: 1 0x4}
    alert_rule_test:
      - {alertname: FleetgaugeDown, eval_time: 1m}
      - alertname: FleetgaugeDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: fleetgauge, instance: a}
            exp_annotations: &down {summary: Prometheus cannot read the metrics of a Fleetgauge server.}
      - alertname: FleetgaugeDatabaseDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: The database of a Fleetgauge server cannot take reports.}

  - name: nothing is scraped at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - alertname: FleetgaugeDown
        eval_time: 3m
        exp_alerts: [{exp_labels: {severity: critical, job: fleetgauge}, exp_annotations: *down}]

  - interval: 1m
    input_series:
      - {series: 'fleetgauge_aggregate_lag_seconds{job="late",instance="a"}', values: 0+60x30}
      - {series: 'fleetgauge_aggregate_lag_seconds{job="late",instance="b"}', values: 0+60x30}
      - {series: 'fleetgauge_aggregate_lag_seconds{job="well"}', values: 20x30}
      - {series: 'fleetgauge_commit_duration_seconds_bucket{job="late",le="1.0"}', values: 0+5x30}
      - {series: 'fleetgauge_commit_duration_seconds_bucket{job="late",le="2.5"}', values: 0+10x30}
      - {series: 'fleetgauge_commit_duration_seconds_bucket{job="late",le="+Inf"}', values: 0+10x30}
      - {series: 'fleetgauge_commit_duration_seconds_bucket{job="well",le="1.0"}', values: 0+99x30}
      - {series: 'fleetgauge_commit_duration_seconds_bucket{job="well",le="2.5"}', values: 0+100x30}
      - {series: 'fleetgauge_commit_duration_seconds_bucket{job="well",le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {alertname: FleetgaugeHistoryLags, eval_time: 15m}
      - alertname: FleetgaugeHistoryLags
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: late}
            exp_annotations: {summary: History is more than 5 minutes behind the reports.}
      - alertname: FleetgaugeCommitsSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, job: late}
            exp_annotations: {summary: One commit in ten takes longer than a second.}

  - interval: 1m
    input_series:
      - {series: 'fleetgauge_http_responses_total{instance="a",status="500"}', values: 0 0 1x20}
      - {series: 'fleetgauge_http_responses_total{instance="b",status="500"}', values: 7 7 0x20}
      - {series: 'fleetgauge_http_responses_total{instance="a",status="503"}', values: 0+9x20}
      - {series: 'fleetgauge_http_responses_total{instance="b",status="503"}', values: 0 0 500x18}
    alert_rule_test:
      - alertname: FleetgaugeInternalErrors
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, status: "500"}
            exp_annotations: {summary: A request failed with an internal error.}
      - {alertname: FleetgaugeInternalErrors, eval_time: 15m}
      - alertname: FleetgaugeShedsLoad
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: A Fleetgauge server keeps answering 429 or 503.}

  - interval: 1m
    input_series:
      - {series: 'fleetgauge_ingest_reports_total{source="opencue",result="accepted"}', values: 0+90x20}
      - {series: 'fleetgauge_ingest_reports_total{source="opencue",result="rejected"}', values: 0+10x20}
      - {series: 'fleetgauge_ingest_reports_total{source="native",result="accepted"}', values: 0+99x20}
      - {series: 'fleetgauge_ingest_reports_total{source="native",result="rejected"}', values: 0+1x20}
      - {series: 'fleetgauge_ingest_reports_total{source="wmcore",result="rejected"}', values: 0x20}
      - {series: 'fleetgauge_ingest_refused_requests_total{source="gpustack",status="401"}', values: 0+2x20}
      - {series: 'fleetgauge_ingest_refused_requests_total{source="gpustack",status="503"}', values: 0+2x20}
      - {series: 'fleetgauge_ingest_refused_requests_total{source="native",status="400"}', values: 0 1x19}
    alert_rule_test:
      - alertname: FleetgaugeReportsRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, source: opencue}
            exp_annotations: {summary: Over 5 % of the opencue reports are rejected.}
      - alertname: FleetgaugeUploadsRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, source: gpustack, status: "401"}
            exp_annotations: {summary: Uploads of gpustack reports keep getting 401.}

  - interval: 1m
    input_series:
      - {series: 'fleetgauge_pool_workers{pool="lab",state="live"}', values: 4 0x40}
      - {series: 'fleetgauge_pool_workers{pool="lab",state="stale"}', values: 0 4x40}
      - {series: 'fleetgauge_pool_workers{pool="farm",state="live"}', values: 9x40}
      - {series: 'fleetgauge_pool_workers{pool="farm",state="stale"}', values: 1x40}
      - {series: 'fleetgauge_pool_tasks{pool="lab",state="waiting"}', values: 30x40}
      - {series: 'fleetgauge_pool_tasks{pool="lab",state="running"}', values: 0x40}
      - {series: 'fleetgauge_pool_tasks{pool="farm",state="waiting"}', values: 30x40}
      - {series: 'fleetgauge_pool_tasks{pool="farm",state="running"}', values: 2x40}
      - {series: 'fleetgauge_pool_tasks{pool="running-unknown",state="waiting"}', values: 30x40}
    alert_rule_test:
      - alertname: FleetgaugePoolSilent
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, pool: lab}
            exp_annotations: {summary: The pool lab has stale workers and no live one.}
      - {alertname: FleetgaugePoolStarved, eval_time: 20m}
      - alertname: FleetgaugePoolStarved
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, pool: lab}
            exp_annotations: {summary: "Tasks wait in the pool lab, and none runs."}

  - interval: 1m
    input_series:
      - {series: 'fleetgauge_database_free_bytes{job="tight"}', values: 13000000000x70}
      - {series: 'fleetgauge_database_growth_bytes_per_day{job="tight"}', values: 1000000000x70}
      - {series: 'fleetgauge_database_free_bytes{job="roomy"}', values: 15000000000x70}
      - {series: 'fleetgauge_database_growth_bytes_per_day{job="roomy"}', values: 1000000000x70}
      - {series: 'fleetgauge_database_growth_bytes_per_day{job="unknown"}', values: 1000000000x70}
      - {series: 'fleetgauge_database_growth_bytes_per_day{job="small"}', values: 1000x70}
    alert_rule_test:
      - alertname: FleetgaugeDiskFills
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, job: tight}
            exp_annotations: {summary: "At its present growth, the database fills its disk within two weeks."}
      - alertname: FleetgaugeDiskUnwatched
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, job: unknown}
            exp_annotations: {summary: "The database grows by over 100 MB a day, and the size of its disk is not known."}
