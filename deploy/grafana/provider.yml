apiVersion: 1
providers:
  - name: kref
    type: file
    options: { path: /etc/grafana/dashboards }
