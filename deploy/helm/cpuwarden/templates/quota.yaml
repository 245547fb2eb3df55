# GKE admits a system-node-critical pod only where a quota covers that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "cpuwarden.metadata" . | nindent 2 }}
spec:
  hard:
    pods: 1M
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
