# Alert rules for Prometheus. Every server reports the whole installation, so each rule takes the maximum over them.
groups:
  - name: muster
    rules:
      - alert: MusterDown
        expr: absent(muster_paused)
        for: 5m
        labels: {severity: page}
        annotations: {summary: "No server answers, or none reaches the database. Run `muster doctor`."}
      - alert: MusterHasNoWorker
        expr: (max(increase(muster_worker_beats_total[2m])) or vector(0)) == 0 and on () max(muster_paused) == 0
        for: 3m
        labels: {severity: page}
        annotations: {summary: "No worker runs, so no cluster is scaled or ended."}
      - alert: MusterQueueIsStuck
        expr: max(muster_queue_age_seconds) > 120 and max(muster_paused) == 0
        for: 5m
        labels: {severity: page}
        annotations: {summary: "Jobs are due, and no worker takes them. Add workers, or read their logs."}
      - alert: MusterCallIsInDoubt
        expr: max(muster_unsettled_call_age_seconds) > 1800
        labels: {severity: page}
        annotations: {summary: "A call has had no known outcome for half an hour. A cluster may be running unseen."}
      - alert: MusterTerminateFailed
        expr: max(increase(muster_jobs_ended_total{type="terminate", result="failed"}[15m])) > 0
        labels: {severity: page}
        annotations: {summary: "A cluster could not be ended, and is still billed. See the overview."}
      - alert: MusterAccountIsBroken
        expr: max by (kind) (muster_accounts{status="error"}) > 0
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "The provider refuses an account of kind {{ $labels.kind }}. Its jobs wait."}
      - alert: MusterHasStrays
        expr: max(muster_strays) > 0
        for: 30m
        labels: {severity: ticket}
        annotations: {summary: "Clusters that Muster does not know carry its tag. See `muster strays`."}
      - alert: MusterIsThrottled
        expr: max by (kind) (rate(muster_provider_throttles_total{by="provider"}[10m])) > 0.1
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.kind }} keeps throttling. Lower the account's rate_factor."}
      - alert: MusterIsPaused
        expr: max(muster_paused) == 1
        for: 2h
        labels: {severity: ticket}
        annotations: {summary: "No cluster has been scaled or ended for two hours. Run `muster admin resume`."}
      - alert: MusterLoopPanics
        expr: max by (task) (increase(muster_background_failures_total{cause="panic"}[10m])) > 0
        labels: {severity: ticket}
        annotations: {summary: "The background loop {{ $labels.task }} keeps panicking. The worker's log has the cause."}
