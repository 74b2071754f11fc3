apiVersion: v1
kind: Service
metadata:
  name: kref
spec:
  selector: { app.kubernetes.io/name: kref }
  ports:
    - { name: http, port: 8000, targetPort: http }
