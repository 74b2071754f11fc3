# Make the Secret first (docs/operations.md), then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - service-monitor.yaml # Needs the Prometheus Operator.
  - scaling.yaml # Needs KEDA. Without it, set `replicas` in the Deployment.

labels:
  - pairs: { app.kubernetes.io/name: kref }

images:
  - name: kref
    newName: registry.example.com/kref
    newTag: 0.1.0

configMapGenerator:
  # Any setting can go here. A change rolls the pods.
  - name: kref
    literals:
      # KEDA connects from its own namespace, so the brokers' names must include theirs.
      - KREF_BROKERS=kafka.kafka.svc:9092
      - KREF_TOPIC=requests
      - KREF_GROUP=kref.requests # KEDA watches its lag. Give each topic its own.
      # To be paged (docs/alerts.md), name each of Alertmanager's pods, and where links should lead:
      # - KREF_ALERTMANAGER=http://alertmanager-main-0.alertmanager-operated.monitoring.svc:9093
      # - KREF_PUBLIC_URL=https://kref.example.com
