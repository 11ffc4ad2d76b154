# For "promtool test rules".
rule_files: [../../../../monitoring/alerts.yaml]
tests:
  # A healthy installation, with a short-lived CA that is being renewed, raises nothing.
  - interval: 1m
    input_series:
      - {series: 'up{job="tollgate"}', values: 1x30}
      - {series: 'up{job="tollgate",endpoint="webhooks"}', values: 1x30}
      - {series: 'tollgate_certificate_renewal_overdue{certificate="server"}', values: 0x30}
      - {series: 'tollgate_leader', values: 1x30}
      - {series: 'tollgate_calculators_missing', values: 1 0x29}
      - {series: 'tollgate_watch_age_seconds{resource="pods"}', values: 3x30}
      - {series: 'tollgate_certificate_expiry_timestamp_seconds{certificate="server"}', values: 86400x30}
      - {series: 'tollgate_certificate_expiry_timestamp_seconds{certificate="ca"}', values: 600+60x30}
      - {series: 'tollgate_webhook_duration_seconds_bucket{le="0.5"}', values: 0+100x30}
      - {series: 'tollgate_webhook_duration_seconds_bucket{le="4"}', values: 0+100x30}
      - {series: 'tollgate_webhook_duration_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: 'tollgate_retries_total{cause="busy"}', values: 0+1x30}
      - {series: 'tollgate_admissions_total{outcome="passed"}', values: 0+100x30}
      - {series: 'tollgate_lifts_total{outcome="lifted"}', values: 0+10x30}
      - {series: 'tollgate_quota_defeated{namespace="a",resourcequota="q",condition="Enforced",reason="Audit"}', values: 1x30}
      - {series: 'tollgate_quota_defeated{namespace="a",resourcequota="q",condition="WithinLimits",reason="Overdrawn"}', values: 1x30}
      - {series: 'tollgate_oldest_waiting_pod_seconds{reason="QuotaExceeded"}', values: 0+60x30}
      - {series: 'tollgate_quota_unschedulable_seconds{namespace="a",resourcequota="q"}', values: 0+60x30}
      - {series: 'tollgate_quota_queue_length{namespace="a",resourcequota="q"}', values: 0x30}
      - {series: 'tollgate_oldest_postponed_claim_seconds', values: 0+60x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples: []
  # Each fault raises its alert.
  - interval: 1m
    input_series:
      - {series: 'up{job="tollgate"}', values: 0x30}
      - {series: 'tollgate_leader', values: 0x30}
      - {series: 'tollgate_calculators_missing', values: 1x30}
      - {series: 'tollgate_watch_age_seconds{resource="pods"}', values: 0+60x30}
      - {series: 'tollgate_certificate_expiry_timestamp_seconds{certificate="server"}', values: 3000x30}
      - {series: 'tollgate_webhook_duration_seconds_bucket{le="0.5"}', values: 0+50x30}
      - {series: 'tollgate_webhook_duration_seconds_bucket{le="4"}', values: 0+100x30}
      - {series: 'tollgate_webhook_duration_seconds_bucket{le="+Inf"}', values: 0+100x30}
      - {series: 'tollgate_retries_total{cause="busy"}', values: 0+20x30}
      - {series: 'tollgate_admissions_total{outcome="passed"}', values: 0+100x30}
      - {series: 'tollgate_lifts_total{outcome="refused"}', values: 0+10x30}
      - {series: 'tollgate_quota_defeated{namespace="a",resourcequota="q",condition="Enforced",reason="Suspended"}', values: 1x30}
      - {series: 'tollgate_quota_defeated{namespace="a",resourcequota="q",condition="WithinLimits",reason="Overdrawn"}', values: 1x30}
      - {series: 'tollgate_oldest_waiting_pod_seconds{reason="QuotaExceeded"}', values: 3600+60x30}
      - {series: 'tollgate_quota_unschedulable_seconds{resourcequota="q"}', values: 0+60x30}
      - {series: 'tollgate_quota_queue_length{resourcequota="q"}', values: 1x30}
      - {series: 'tollgate_oldest_postponed_claim_seconds', values: 86400+60x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TollgateDown"}', value: 1}
          - {labels: '{alertname="TollgateNoLeader"}', value: 1}
          - {labels: '{alertname="TollgateWatchStale"}', value: 1}
          - {labels: '{alertname="TollgateCertificateExpiring"}', value: 1}
          - {labels: '{alertname="TollgateWebhooksSlow"}', value: 1}
          - {labels: '{alertname="TollgateRequestsRetried"}', value: 1}
          - {labels: '{alertname="TollgateLiftsFailing"}', value: 1}
          - {labels: '{alertname="TollgateQuotaNotEnforced"}', value: 1}
          - {labels: '{alertname="TollgateQuotaOverdrawn"}', value: 1}
          - {labels: '{alertname="TollgateQuotaHeldByUnschedulablePod"}', value: 1}
          - {labels: '{alertname="TollgatePodWaitingLong"}', value: 1}
          - {labels: '{alertname="TollgateClaimDeletionPostponed"}', value: 1}
          - {labels: '{alertname="TollgateCalculatorMissing"}', value: 1}
  # A grant that is needed ends within a day. One that is not, and one that lasts longer, raise nothing.
  - interval: 1m
    input_series:
      - {series: 'tollgate_grant_end_timestamp_seconds{grant="soon"}', values: 80000x30}
      - {series: 'tollgate_grant_excess{grant="soon",resource="cpu"}', values: 2x30}
      - {series: 'tollgate_grant_end_timestamp_seconds{grant="unused"}', values: 80000x30}
      - {series: 'tollgate_grant_end_timestamp_seconds{grant="later"}', values: 90000x30}
      - {series: 'tollgate_grant_excess{grant="later",resource="cpu"}', values: 2x30}
      - {series: 'tollgate_evictions_total{outcome="failed"}', values: 0+10x30}
    promql_expr_test:
      - expr: count by (alertname, grant) (ALERTS{alertstate="firing",alertname=~"Tollgate(Grant|Evictions).*"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TollgateGrantEndsWhileNeeded",grant="soon"}', value: 1}
          - {labels: '{alertname="TollgateEvictionsFailing"}', value: 1}
  # The operator has stopped renewing, and Prometheus may not read the figures of quotas.
  - interval: 1m
    input_series:
      - {series: 'up{job="tollgate",endpoint="metrics"}', values: 1x30}
      - {series: 'up{job="tollgate",endpoint="webhooks"}', values: 0x30}
      - {series: 'tollgate_certificate_renewal_overdue{certificate="server"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="TollgateCertificateRenewalOverdue"}', value: 1}
          - {labels: '{alertname="TollgateQuotaMetricsMissing"}', value: 1}
