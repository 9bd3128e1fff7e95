groups:
  - name: offbeat
    rules:
      # One alert for each incident, with offbeat's own severity. Replicas differ only in the label `watch`.
      # No `for`: offbeat has weighed the evidence, and holds a short event long enough to notify.
      - alert: OffbeatAnomaly
        expr: max without (watch) (offbeat_incident)
        annotations:
          # Any annotation of a query can be copied in the same way.
          summary: >-
            {{ with printf "offbeat_incident_info{fingerprint='%s'}" $labels.fingerprint | query }}{{ . | first | label "summary" }}{{ end }}
          description: >-
            {{ with printf "offbeat_incident_info{fingerprint='%s'}" $labels.fingerprint | query }}{{ . | first | label "description" }}{{ end }}
          link: >-
            {{ with printf "offbeat_incident_info{fingerprint='%s'}" $labels.fingerprint | query }}{{ . | first | label "link" }}{{ end }}
          runbook_url: >-
            {{ with printf "offbeat_incident_info{fingerprint='%s'}" $labels.fingerprint | query }}{{ . | first | label "runbook_url" }}{{ end }}

      - alert: OffbeatDown
        expr: up{job="offbeat"} == 0 or absent(up{job="offbeat"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "offbeat cannot be scraped, so no anomaly will alert"

      # It cannot read, judge, save or deliver. The label `part` says which.
      - alert: OffbeatUnwell
        expr: offbeat_failing{part!~"ignored|config"} == 1
        for: 5m
        labels:
          severity: critical
        annotations: &problem
          summary: "offbeat has a problem: {{ $labels.part }} {{ $labels.name }}"
          description: >-
            {{ with printf "offbeat_problem_info{part='%s',name='%s'}" $labels.part $labels.name | query }}{{ . | first | label "text" }}{{ end }}

      # Ignoring every series may be meant, and under a refused config the earlier one goes on.
      - alert: OffbeatUnwell
        expr: offbeat_failing{part=~"ignored|config"} == 1
        for: 5m
        labels:
          severity: warning
        annotations: *problem

      - alert: OffbeatDroppedMessages
        expr: increase(offbeat_dropped_messages_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "A webhook has not had some of offbeat's messages. Its log names them"

      - alert: OffbeatBehind
        expr: time() - offbeat_judged_timestamp_seconds > 3 * offbeat_step_seconds + 60
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "offbeat has not caught up with query {{ $labels.query }}"
