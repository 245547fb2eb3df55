apiVersion: v1
kind: ServiceAccount
metadata:
  name: cpuwarden
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cpuwarden
rules:
  # Pods, for what the runtime does not tell; the node, for its pause annotation.
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list, watch]
  # A repeated Event is patched, to raise its count.
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # OpenShift admits a privileged pod only with this. It means nothing elsewhere.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cpuwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cpuwarden
subjects:
  - kind: ServiceAccount
    name: cpuwarden
