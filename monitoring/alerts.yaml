# Alert rules for Prometheus. They expect the replicas to be scraped as the job "tollgate", with honor_labels.
groups:
  - name: tollgate
    rules:
      - alert: TollgateDown
        expr: absent(up{job="tollgate"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Tollgate replica answers
          description: 'Gated namespaces cannot create pods or claims. Bring a replica back, or run "tollgate suspend".'
      - alert: TollgateNoLeader
        expr: max(tollgate_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Tollgate replica leads
          description: 'New pods take the gate and none is released. Read the logs of the replicas, and the Lease aaq-controller.'
      - alert: TollgateWatchStale
        expr: max by (resource) (tollgate_watch_age_seconds) > 60
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: A watch on {{ $labels.resource }} is silent
          description: 'A leader releases nothing while a watch that bears on limits is silent. Check the API server and the RBAC rules.'
      - alert: TollgateCertificateExpiring
        expr: |
          min by (certificate) (tollgate_certificate_expiry_timestamp_seconds) - time() < 3600
          and
          max by (certificate) (changes(tollgate_certificate_expiry_timestamp_seconds[1h])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.certificate }} certificate expires within an hour and is not being renewed
          description: 'Gated namespaces cannot create pods once it has expired. Check that the operator runs.'
      - alert: TollgateCertificateRenewalOverdue
        expr: max by (certificate) (tollgate_certificate_renewal_overdue) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.certificate }} certificate should have been renewed by now
          description: 'The condition RenewalOverdue of the AAQ says when it expires. Check that the operator runs.'
      - alert: TollgateQuotaMetricsMissing
        expr: max(up{job="tollgate", endpoint="metrics"}) == 1 unless max(up{job="tollgate", endpoint="webhooks"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The figures of quotas cannot be scraped
          description: 'They are served over TLS, to an account that may get the non-resource URL /metrics. Check that of Prometheus.'
      - alert: TollgateWebhooksSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(tollgate_webhook_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One webhook call in a hundred takes over a second
          description: 'Creates are slow in gated namespaces. Check the CPU of the leader, and writes to its Lease.'
      - alert: TollgateRequestsRetried
        expr: sum(rate(tollgate_retries_total[5m])) / sum(rate(tollgate_admissions_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of requests are told to try again
          description: 'The metric tollgate_retries_total has the cause.'
      - alert: TollgateLiftsFailing
        expr: sum(rate(tollgate_lifts_total{outcome=~"refused|unknown"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Pods that fit cannot be released
          description: 'Writes to pods fail, as when another webhook is down. The events of the waiting pods have the cause.'
      - alert: TollgateCalculatorMissing
        expr: max(tollgate_calculators_missing) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A sidecar calculator does not answer
          description: 'Pods that it may price are waiting. Read the logs of the sidecar containers.'
      - alert: TollgateQuotaNotEnforced
        expr: max by (namespace, resourcequota, reason) (tollgate_quota_defeated{condition="Enforced", reason!="Audit"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Quota {{ $labels.resourcequota }} is not enforced ({{ $labels.reason }})
          description: 'Its condition Enforced says what to change.'
      - alert: TollgateQuotaOverdrawn
        expr: max by (namespace, resourcequota) (tollgate_quota_defeated{condition="WithinLimits"}) == 1 unless on (namespace, resourcequota) tollgate_quota_defeated{reason="Audit"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Quota {{ $labels.resourcequota }} is over a limit
          description: 'Its condition WithinLimits names the limit. Nothing is stopped, so raise it or end some work.'
      - alert: TollgateQuotaHeldByUnschedulablePod
        expr: max by (namespace, resourcequota) (tollgate_quota_unschedulable_seconds) > 600 and max by (namespace, resourcequota) (tollgate_quota_queue_length) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A pod that fits no node holds room in quota {{ $labels.resourcequota }} while others wait
          description: '"tollgate status" names the pod. Delete it, or give it a node.'
      - alert: TollgateGrantEndsWhileNeeded
        expr: max by (grant) (tollgate_grant_excess) > 0 and max by (grant) (tollgate_grant_end_timestamp_seconds) - time() < 86400
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Grant {{ $labels.grant }} ends within a day, and its quota would then be over a limit
          description: Nothing will be stopped, but nothing new will start. Extend the grant, or end some work.
      - alert: TollgateEvictionsFailing
        expr: sum(rate(tollgate_evictions_total{outcome="failed"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Borrowed room cannot be taken back
          description: The events with the reason EvictionFailed have the API server's answer.
      - alert: TollgatePodWaitingLong
        expr: max by (reason) (tollgate_oldest_waiting_pod_seconds) > 3600
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A pod has waited for over an hour ({{ $labels.reason }})
          description: '"tollgate status -A" lists what waits, and "tollgate explain" says what would let it start.'
      - alert: TollgateClaimDeletionPostponed
        expr: max(tollgate_oldest_postponed_claim_seconds) > 86400
        for: 5m
        labels: {severity: info}
        annotations:
          summary: A deleted claim has been kept for over a day
          description: 'Something still holds it. "tollgate explain" names the holders.'
