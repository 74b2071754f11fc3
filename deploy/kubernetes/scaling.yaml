apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: kref
spec:
  scaleTargetRef: { name: kref }
  minReplicaCount: 2
  maxReplicaCount: 12 # KEDA also stops at the number of partitions.
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Each change of size is a rebalance, so shrink slowly.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - { type: Pods, value: 1, periodSeconds: 300 }
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: KREF_BROKERS
        consumerGroupFromEnv: KREF_GROUP
        offsetResetPolicy: earliest
        lagThreshold: "200000" # For each replica.
        # More replicas do not help a partition that has stopped moving, as in a Redis outage.
        excludePersistentLag: "true"
