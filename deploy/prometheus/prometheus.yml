global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # One job for each stream: the rules and the dashboard group replicas by job.
  - job_name: kref
    authorization:
      credentials_file: /run/secrets/kref_token
    static_configs:
      - targets: ["kref:8000"]
