apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: kref
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: kref }
  endpoints:
    - port: http
      interval: 15s
      authorization:
        credentials: { name: kref, key: token }
