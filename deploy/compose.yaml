# A whole stack on one machine, fed with simulated web-service traffic:
#
#   export KREF_TOKEN=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build
#
# kref is on http://localhost:8000, Grafana on :3000, Prometheus on :9090, Alertmanager on :9093
# and Kafka on :9092.
name: kref

x-token: &token ${KREF_TOKEN:?set it first, with export KREF_TOKEN=$$(openssl rand -hex 16)}

x-kref: &kref
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: STACK
      KAFKA_LISTENERS: STACK://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: STACK://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: STACK:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The simulated traffic never ends, so it must not fill the disk.
      KAFKA_LOG_RETENTION_HOURS: 6
      KAFKA_LOG_ROLL_HOURS: 1
      # Kafka's own topics want three brokers unless told otherwise.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      start_period: 60s

  topic:
    image: apache/kafka:4.1.1
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic requests --partitions 4
    depends_on:
      kafka: { condition: service_healthy }

  traffic:
    <<: *kref
    entrypoint: [sh, -c]
    command:
      - python -m kref.cli.simulate --rate 500 | python -m kafka.producer -b kafka:19092 -t requests
    healthcheck: { disable: true }
    depends_on:
      topic: { condition: service_completed_successfully }

  redis:
    image: redis:8.2-alpine
    restart: unless-stopped
    command: redis-server --appendonly yes --maxmemory-policy noeviction
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s

  kref:
    <<: *kref
    ports: ["127.0.0.1:8000:8000"]
    environment:
      KREF_BROKERS: kafka:19092
      KREF_TOPIC: requests
      KREF_NOMINAL: http.status
      KREF_REDIS: redis://redis:6379/0
      KREF_ALERTMANAGER: http://alertmanager:9093
      KREF_PUBLIC_URL: http://localhost:8000
      KREF_TOKEN: *token
    stop_grace_period: 15s
    depends_on:
      topic: { condition: service_completed_successfully }
      redis: { condition: service_healthy }

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    environment:
      # Unread. Compose makes a container again when a variable changes, but not when a secret does.
      KREF_TOKEN: *token
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    secrets:
      - { source: kref_token, mode: 0444 } # Prometheus runs as nobody.

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./prometheus/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
      - alertmanager:/alertmanager

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: *token
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/kref.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/kref.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/kref.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/kref.json:ro

secrets:
  kref_token: { environment: KREF_TOKEN }

volumes:
  kafka:
  redis:
  prometheus:
  alertmanager:
