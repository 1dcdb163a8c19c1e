# Every selector says job="guandan", which the chart narrows to its release. docs/operations.md says what to do.
groups:
  - name: guandan
    rules:
      - alert: GuandanDown
        # absent() is given a plain selector, because around a comparison it would return no labels.
        expr: max by (job, namespace) (up{job="guandan"}) == 0 or absent(up{job="guandan"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Guandan server answers.

      - alert: GuandanDatabaseAway
        expr: guandan_database_up{job="guandan"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database."

      - alert: GuandanDatabaseWentBack
        expr: increase(guandan_database_rewinds_total{job="guandan"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The database lost writes that it had acknowledged to {{ $labels.instance }}."
          description: The server reloaded and plays on from what is stored. Synchronous replication prevents this.

      - alert: GuandanCommitsFailing
        expr: rate(guandan_commit_failures_total{job="guandan"}[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write to the database."

      - alert: GuandanUnavailable
        expr: rate(guandan_refusals_total{job="guandan", reason="UNAVAILABLE"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} keeps telling callers to retry."

      - alert: GuandanReplicaDown
        expr: up{job="guandan"} == 0 and on (job) up{job="guandan"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: GuandanReplicasApart
        expr: >-
          guandan_replicas{job="guandan"} < on (job) group_left ()
          (count by (job) (guandan_replicas{job="guandan"}) > 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} knows of fewer replicas than are running."

      - alert: GuandanRestarting
        expr: changes(process_start_time_seconds{job="guandan"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting."

      - alert: GuandanUnreadableMatches
        expr: guandan_unreadable_matches{job="guandan"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has set matches aside."

      - alert: GuandanInternalErrors
        expr: increase(guandan_refusals_total{job="guandan", reason="INTERNAL"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Calls failed inside {{ $labels.instance }}."

      - alert: GuandanSlowActions
        expr: histogram_quantile(0.99, rate(guandan_action_latency_seconds_bucket{job="guandan"}[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Actions on {{ $labels.instance }} are slow to reach the disk."

      - alert: GuandanShortOfCpu
        expr: histogram_quantile(0.9, rate(guandan_event_loop_lag_seconds_bucket{job="guandan"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Timers on {{ $labels.instance }} run late."

      - alert: GuandanAtLimit
        expr: rate(guandan_refusals_total{job="guandan", reason=~"LIMIT_REACHED|RATE_LIMITED"}[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing callers with {{ $labels.reason }}."

      - alert: GuandanWorkersBehind
        expr: guandan_worker_queue{job="guandan"} > 20
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Built-in bots and hints on {{ $labels.instance }} wait for a worker."

      - alert: GuandanWorkersDying
        expr: increase(guandan_worker_restarts_total{job="guandan"}[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Worker processes of {{ $labels.instance }} keep dying or hanging."

      # The ladders' rules add up the replicas, so that an alert lasts when a ladder moves to another one.
      - alert: GuandanNoRunner
        expr: sum by (job, namespace) (guandan_ladders_without_runner{job="guandan"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A ladder has work and no runner.

      - alert: GuandanJobsWaiting
        # A ladder with no runner has an alert of its own, which must not hide the queues of the other replicas.
        expr: >-
          max by (job, namespace) (
            guandan_ladder_oldest_job_seconds{job="guandan"} > 900
            unless guandan_ladders_without_runner{job="guandan"} > 0
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A ladder's job has waited over 15 minutes for a runner.

      - alert: GuandanJobsFailing
        expr: >-
          sum by (job, namespace, kind) (rate(guandan_ladder_jobs_ended_total{job="guandan", outcome=~"disturbed|expired"}[10m]))
          / sum by (job, namespace, kind) (rate(guandan_ladder_jobs_ended_total{job="guandan"}[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Runners keep losing or abandoning {{ $labels.kind }} jobs."
