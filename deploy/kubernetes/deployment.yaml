apiVersion: apps/v1
kind: Deployment
metadata:
  name: kref
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: kref }
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: kref }
    spec:
      # A Service named kref would otherwise set KREF_PORT to tcp://..., which kref reads as --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: kref }
      containers:
        - name: kref
          image: kref
          ports:
            - { name: http, containerPort: 8000 }
          envFrom:
            - configMapRef: { name: kref }
          env:
            - name: KREF_TOKEN
              valueFrom:
                secretKeyRef: { name: kref, key: token }
            - name: KREF_REDIS
              valueFrom:
                secretKeyRef: { name: kref, key: redis }
            - name: KREF_WEBHOOK
              valueFrom:
                secretKeyRef: { name: kref, key: webhook, optional: true }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          # An outage of Kafka or Redis fails only readiness, so it restarts nothing.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            preStop: # The Service needs a moment to stop sending requests here.
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "1", memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 64Mi }
