{{- $key := .Values.taintKey | default "cpuwarden/not-ready" }}
{{- $policies := list }}
{{- range include "cpuwarden.pools" . | fromJsonArray }}{{ $policies = append $policies .taint }}{{ end }}
{{- if without (compact $policies) "ignore" }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cpuwarden-taint
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cpuwarden-taint
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cpuwarden-taint}
subjects:
  - {kind: ServiceAccount, name: cpuwarden, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cpuwarden-taint
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:cpuwarden"
  variables:
    - name: node
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"][0].orValue("")
    - name: after
      expression: dyn(object)
    - name: before
      expression: dyn(oldObject)
  validations:
    - message: an agent may change only its own node
      expression: object.metadata.name == variables.node
    - message: an agent may change only the taint {{ $key }}:NoSchedule
      expression: |-
        object.spec.?taints.orValue([]).filter(
          t, t.key != "{{ $key }}" || t.effect != "NoSchedule") ==
        oldObject.spec.?taints.orValue([]).filter(
          t, t.key != "{{ $key }}" || t.effect != "NoSchedule")
    - message: an agent may change nothing but its taint
      expression: |-
        ["metadata", "spec"].all(part, [variables.after, variables.before].all(
          either, either[part].all(
            key, key in ["taints", "managedFields", "resourceVersion"] ||
            (key in variables.after[part] && key in variables.before[part] &&
             variables.after[part][key] == variables.before[part][key]))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cpuwarden-taint
  labels:
    {{- include "cpuwarden.labels" . | nindent 4 }}
spec:
  policyName: cpuwarden-taint
  validationActions: [Deny]
{{- end }}
