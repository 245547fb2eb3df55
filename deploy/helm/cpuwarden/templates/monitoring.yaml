{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "cpuwarden.metadata" . | nindent 2 }}
    {{- include "cpuwarden.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cpuwarden
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      honorLabels: true
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: instance}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "cpuwarden.metadata" . | nindent 2 }}
    {{- include "cpuwarden.monitoringLabels" . | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cpuwarden.dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
    {{- merge (dict) (.Values.monitoring.labels | default dict) (dict "grafana_dashboard" "1") | toYaml | nindent 4 }}
data:
  cpuwarden.json: |
    {{- .Files.Get "files/dashboard.json" | required "the chart lacks files/dashboard.json" | nindent 4 }}
{{- end }}
