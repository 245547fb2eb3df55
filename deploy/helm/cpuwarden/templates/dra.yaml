{{- $steps := list }}
{{- range include "cpuwarden.pools" . | fromJsonArray }}{{ $steps = append $steps .step }}{{ end }}
{{- if has "dra" $steps }}
# The name that dra-driver-cpu's claims use.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: dra.cpu
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
spec:
  selectors:
    - cel:
        expression: device.driver == "cpuwarden"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cpuwarden-dra
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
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
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cpuwarden-dra}
subjects:
  - {kind: ServiceAccount, name: cpuwarden, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cpuwarden-dra
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [resourceslices]
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:cpuwarden"
  variables:
    - name: node
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"][0].orValue("")
    - name: slice
      expression: 'request.operation == "CREATE" ? object : oldObject'
  validations:
    - message: an agent may write only its own node's ResourceSlices
      expression: |-
        variables.slice.spec.driver == "cpuwarden" && variables.node != "" &&
        variables.slice.spec.?nodeName.orValue("") == variables.node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cpuwarden-dra
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
spec:
  policyName: cpuwarden-dra
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cpuwarden-claims
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [resourceclaims/status]
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:cpuwarden"
  variables:
    - name: node
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"][0].orValue("")
  validations:
    - message: an agent may not change a claim's allocation
      expression: |-
        object.?status.allocation == oldObject.?status.allocation &&
        object.?status.reservedFor == oldObject.?status.reservedFor
    - message: an agent may change only the status of its own node's CPUs
      expression: |-
        object.?status.devices.orValue([]).filter(
          d, d.driver != "cpuwarden" || d.pool != variables.node) ==
        oldObject.?status.devices.orValue([]).filter(
          d, d.driver != "cpuwarden" || d.pool != variables.node)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cpuwarden-claims
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
spec:
  policyName: cpuwarden-claims
  validationActions: [Deny]
{{- end }}
