# GKE admits a system-node-critical pod only where a quota covers that class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: cpuwarden
spec:
  hard:
    pods: 1M
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-node-critical]}
