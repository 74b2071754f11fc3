apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kref
spec:
  maxUnavailable: 1
  # Pods that wait for Kafka or Redis must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: kref }
