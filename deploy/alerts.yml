# Prometheus's rules for `crcr serve`, with the thresholds of the stack's alarms.
groups:
  - name: crcr
    rules:
      - alert: CrcrOverdueWork
        expr: crcr_OverdueSeconds >= 600
        for: 5m
        annotations:
          summary: Work has been due for 10 minutes. See docs/operations.md#overdue-work
      - alert: CrcrFailingChecks
        expr: crcr_FailingSeconds >= 600
        annotations:
          summary: Work on checks or gates has been failing for over 10 minutes. See docs/operations.md#failing-checks
      - alert: CrcrRefusedWebhooks
        expr: increase(crcr_RepeatedRedeliveries_total[1h]) > 0
        annotations:
          summary: A missed webhook did not arrive when it was redelivered. See docs/operations.md#refused-webhooks
      - alert: CrcrGivenUp
        expr: increase(crcr_GivenUp_total[1h]) > 0
        annotations:
          summary: Work was given up. See docs/operations.md#work-given-up
      - alert: CrcrFailedSync
        expr: crcr_SyncFailures >= 1
        for: 10m
        annotations:
          summary: A configuration file or GitHub's delivery log has not loaded for 10 minutes. See docs/operations.md#failed-sync
      - alert: CrcrSilentSweeper
        # The second part is for a server that is down.
        expr: increase(crcr_Sweeps_total[2m]) == 0 or absent(crcr_Sweeps_total)
        for: 3m
        annotations:
          summary: No sweep has finished for 5 minutes. See docs/operations.md#silent-sweeper
      - alert: CrcrSilentEvaluator
        expr: increase(crcr_Evaluations_total[90m]) == 0
        for: 90m
        annotations:
          summary: No evaluation has been started for 3 hours. See docs/operations.md#silent-evaluator
      - alert: CrcrErrors
        expr: increase(crcr_InternalErrors_total[5m]) >= 3
        annotations:
          summary: Tasks are failing on a bug. See docs/operations.md#errors
      - alert: CrcrLowQuota
        expr: crcr_QuotaPercent < 10
        annotations:
          summary: Under a tenth of the upstream's hourly GitHub quota is left. See docs/operations.md#low-github-quota
