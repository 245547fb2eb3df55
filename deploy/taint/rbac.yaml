# policy.yaml narrows this to one taint of each agent's own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cpuwarden-taint
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cpuwarden-taint
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cpuwarden-taint}
# With no namespace here, kustomize gives it the account's, wherever an overlay has moved that.
subjects:
  - {kind: ServiceAccount, name: cpuwarden}
