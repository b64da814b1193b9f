# For docker-compose.yaml. Your own Prometheus needs only the rule files and a scrape of port 9464.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules/*.yaml

scrape_configs:
  - job_name: collector-svc
    static_configs:
      - targets: ["collector-svc:9464"]
