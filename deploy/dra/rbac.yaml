# policy.yaml narrows this to each agent's own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cpuwarden-dra
rules:
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status]
    verbs: [update]
  # Kubernetes 1.36 and later ask for this too.
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/driver]
    resourceNames: [cpuwarden]
    verbs: ["associated-node:update"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cpuwarden-dra
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cpuwarden-dra}
# With no namespace here, kustomize gives it the account's, wherever an overlay has moved that.
subjects:
  - {kind: ServiceAccount, name: cpuwarden}
