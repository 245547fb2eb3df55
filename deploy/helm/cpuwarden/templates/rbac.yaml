apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "cpuwarden.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cpuwarden
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods, nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cpuwarden
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cpuwarden}
subjects:
  - {kind: ServiceAccount, name: cpuwarden, namespace: {{ .Release.Namespace | quote }}}
