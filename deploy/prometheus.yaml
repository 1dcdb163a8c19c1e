# The configuration of the Prometheus that compose.yaml starts.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - chart/monitoring/alerts.yaml

scrape_configs:
  - job_name: guandan
    static_configs:
      - targets: ["guandan:8080"]
