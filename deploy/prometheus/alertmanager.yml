# Alerts show on Alertmanager's own page. To be paged, give the receiver a destination:
# https://prometheus.io/docs/alerting/latest/configuration/#receiver
route:
  receiver: on-call
  # An incident's labels change when its slice narrows. In one group, that is one message.
  group_by: [alertname, job, stream, incident]
  group_wait: 10s
  group_interval: 1m

receivers:
  - name: on-call
