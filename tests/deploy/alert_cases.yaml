# For `promtool test rules`. Each check lists all that is firing, so it also shows that the other alerts are quiet.
rule_files: [../../deploy/chart/monitoring/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: A restart is quiet, and an outage is one alert
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1 0 1 1 1 0x10
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="GuandanDown"}', value: 1}]}

  - name: The server is no longer even a target
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1 1 stale
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="GuandanDown"}', value: 1}]}

  - name: An outage stays one alert when the target goes away
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1 0x4 stale
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="GuandanDown"}', value: 1}]}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="GuandanDown"}', value: 1}]}

  - name: The database is away for a minute, and later for longer
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_database_up{job="guandan", instance="a"}
        values: 1 0 0 1 1 0 0 0 1
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="GuandanDatabaseAway"}', value: 1}]}
      - {expr: *firing, eval_time: 8m, exp_samples: []}

  - name: One loss of writes is reported for an hour, even if the server restarts
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x70
      - series: guandan_database_rewinds_total{job="guandan", instance="a"}
        values: 0x4 1x9 0x55
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="GuandanDatabaseWentBack"}', value: 1}]}
      - {expr: *firing, eval_time: 60m, exp_samples: [{labels: '{alertname="GuandanDatabaseWentBack"}', value: 1}]}
      - {expr: *firing, eval_time: 66m, exp_samples: []}

  - name: One replica of two is away
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: up{job="guandan", instance="b"}
        values: 1 0x10
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="GuandanReplicaDown"}', value: 1}]}

  - name: Two replicas lose sight of each other
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_replicas{job="guandan", instance="a"}
        values: 2x9 1x10
      - series: guandan_replicas{job="guandan", instance="b"}
        values: 2x9 1x10
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="GuandanReplicasApart"}', value: 2}]}

  - name: A lone server has no replicas to miss
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_replicas{job="guandan", instance="a"}
        values: 0x10
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}

  - name: The database blinks, and later stays away
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_commit_failures_total{job="guandan", instance="a"}
        values: 0 5x9 10+5x10
      - series: guandan_refusals_total{job="guandan", instance="a", reason="UNAVAILABLE"}
        values: 0 5x9 10+5x10
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 7m, exp_samples: []}
      - {expr: *firing, eval_time: 15m, exp_samples: [{labels: '{alertname="GuandanCommitsFailing"}', value: 1}]}
      - expr: *firing
        eval_time: 17m
        exp_samples:
          - {labels: '{alertname="GuandanCommitsFailing"}', value: 1}
          - {labels: '{alertname="GuandanUnavailable"}', value: 1}

  - name: The third restart
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: process_start_time_seconds{job="guandan", instance="a"}
        values: 1 2 3 3 3 4x35
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 5m, exp_samples: [{labels: '{alertname="GuandanRestarting"}', value: 1}]}
      - {expr: *firing, eval_time: 40m, exp_samples: []}

  - name: A match is set aside
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_unreadable_matches{job="guandan", instance="a"}
        values: 0 0 1
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="GuandanUnreadableMatches"}', value: 1}]}

  - name: One failed call counts, and illegal moves do not
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_refusals_total{job="guandan", instance="a", reason="INTERNAL"}
        values: 0x4 1x20
      - series: guandan_refusals_total{job="guandan", instance="a", reason="TOO_LOW"}
        values: 0+99x25
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="GuandanInternalErrors"}', value: 1}]}
      - {expr: *firing, eval_time: 25m, exp_samples: []}

  - name: One action in twenty turns slow
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_action_latency_seconds_bucket{job="guandan", instance="a", le="0.01"}
        values: 0+100x10 1095+95x29
      - series: guandan_action_latency_seconds_bucket{job="guandan", instance="a", le="0.25"}
        values: 0+100x10 1095+95x29
      - series: guandan_action_latency_seconds_bucket{job="guandan", instance="a", le="1"}
        values: 0+100x40
      - series: guandan_action_latency_seconds_bucket{job="guandan", instance="a", le="+Inf"}
        values: 0+100x40
    promql_expr_test:
      - {expr: *firing, eval_time: 18m, exp_samples: []}
      - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="GuandanSlowActions"}', value: 1}]}

  - name: Half of the timers start to run late
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_event_loop_lag_seconds_bucket{job="guandan", instance="a", le="0.01"}
        values: 0+100x10 1050+50x29
      - series: guandan_event_loop_lag_seconds_bucket{job="guandan", instance="a", le="0.1"}
        values: 0+100x10 1050+50x29
      - series: guandan_event_loop_lag_seconds_bucket{job="guandan", instance="a", le="1"}
        values: 0+100x40
      - series: guandan_event_loop_lag_seconds_bucket{job="guandan", instance="a", le="+Inf"}
        values: 0+100x40
    promql_expr_test:
      - {expr: *firing, eval_time: 18m, exp_samples: []}
      - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="GuandanShortOfCpu"}', value: 1}]}

  - name: Both kinds of limit keep being met
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_refusals_total{job="guandan", instance="a", reason="LIMIT_REACHED"}
        values: 0+1x20
      - series: guandan_refusals_total{job="guandan", instance="a", reason="RATE_LIMITED"}
        values: 0+1x20
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 17m, exp_samples: [{labels: '{alertname="GuandanAtLimit"}', value: 2}]}

  - name: A burst of work passes, and later the workers stay behind
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_worker_queue{job="guandan", instance="a"}
        values: 90x5 3x4 30x20
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 22m, exp_samples: [{labels: '{alertname="GuandanWorkersBehind"}', value: 1}]}

  - name: Two workers die, and then a third
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_worker_restarts_total{job="guandan", instance="a"}
        values: 0 1 2x8 3x30
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="GuandanWorkersDying"}', value: 1}]}
      - {expr: *firing, eval_time: 40m, exp_samples: []}

  - name: A runner restarts, and later stays away while its ladder moves to another replica
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_ladders_without_runner{job="guandan", instance="a"}
        values: 0 1 1 0 0 1 1 1 0x20
      - series: guandan_ladders_without_runner{job="guandan", instance="b"}
        values: 0x7 1x20
      - series: guandan_ladder_oldest_job_seconds{job="guandan", instance="b"}
        values: 0x7 180+60x20
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="GuandanNoRunner"}', value: 1}]}
      - {expr: *firing, eval_time: 28m, exp_samples: [{labels: '{alertname="GuandanNoRunner"}', value: 1}]}

  - name: The runners are too few for the queue
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_ladders_without_runner{job="guandan", instance="a"}
        values: 0x40
      - series: guandan_ladder_oldest_job_seconds{job="guandan", instance="a"}
        values: 0+60x25 0
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: []}
      - {expr: *firing, eval_time: 21m, exp_samples: [{labels: '{alertname="GuandanJobsWaiting"}', value: 1}]}
      - {expr: *firing, eval_time: 26m, exp_samples: []}

  - name: One replica's ladder has no runner, while another's has too few and moves to a third
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_ladders_without_runner{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_ladder_oldest_job_seconds{job="guandan", instance="a"}
        values: 1000+60x40
      - series: guandan_ladders_without_runner{job="guandan", instance="b"}
        values: 0x18 stale
      - series: guandan_ladder_oldest_job_seconds{job="guandan", instance="b"}
        values: 0+60x18 stale
      - series: guandan_ladders_without_runner{job="guandan", instance="c"}
        values: 0x40
      - series: guandan_ladder_oldest_job_seconds{job="guandan", instance="c"}
        values: 0x18 1140+60x10
    promql_expr_test:
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="GuandanNoRunner"}', value: 1}]}
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="GuandanNoRunner"}', value: 1}
          - {labels: '{alertname="GuandanJobsWaiting"}', value: 1}

  - name: One replica's workers stay behind, while two others are each just under the line
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_worker_queue{job="guandan", instance="a"}
        values: 0x14 21x20
      - series: guandan_worker_queue{job="guandan", instance="b"}
        values: 20x40
      - series: guandan_worker_queue{job="guandan", instance="c"}
        values: 20x40
    promql_expr_test:
      - {expr: *firing, eval_time: 24m, exp_samples: []}
      - {expr: *firing, eval_time: 25m, exp_samples: [{labels: '{alertname="GuandanWorkersBehind"}', value: 1}]}

  - name: Encounters keep failing while their ladder moves to another replica
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="a", kind="encounter", outcome="expired"}
        values: 0+1x4 stale
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="b", kind="encounter", outcome="expired"}
        values: 0x4 1+1x20
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 17m, exp_samples: [{labels: '{alertname="GuandanJobsFailing"}', value: 1}]}

  - name: One lost runner, and one encounter in ten disturbed, are quiet
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="a", kind="check", outcome="expired"}
        values: 0 2x39
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="a", kind="encounter", outcome="done"}
        values: 0+9x40
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="a", kind="encounter", outcome="disturbed"}
        values: 0+1x40
    promql_expr_test:
      - {expr: *firing, eval_time: 9m, exp_samples: []}
      - {expr: *firing, eval_time: 17m, exp_samples: []}
      - {expr: *firing, eval_time: 40m, exp_samples: []}

  - name: Checks keep failing among many encounters that do not
    interval: 1m
    input_series:
      - series: up{job="guandan", instance="a"}
        values: 1x40
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="a", kind="encounter", outcome="done"}
        values: 0+99x40
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="a", kind="check", outcome="done"}
        values: 0+5x40
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="a", kind="check", outcome="disturbed"}
        values: 0+1x40
      - series: guandan_ladder_jobs_ended_total{job="guandan", instance="a", kind="check", outcome="expired"}
        values: 0+1x40
    promql_expr_test:
      - {expr: *firing, eval_time: 14m, exp_samples: []}
      - {expr: *firing, eval_time: 17m, exp_samples: [{labels: '{alertname="GuandanJobsFailing"}', value: 1}]}
