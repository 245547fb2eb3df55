# For the Prometheus Operator, with deploy/base or one of its overlays.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cpuwarden
  namespace: cpuwarden
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cpuwarden
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      # Or every victim's namespace, pod and container would be replaced by the agent's own.
      honorLabels: true
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: instance
