# For a Prometheus on the agent's own host. Copy these parts into yours.
rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: cpuwarden
    scrape_interval: 15s
    # The agent's namespace, pod and container labels name the victim. Kubernetes discovery adds
    # the same three for the agent's own pod, and without this they would win.
    honor_labels: true
    static_configs:
      - targets: ["127.0.0.1:9743"]
