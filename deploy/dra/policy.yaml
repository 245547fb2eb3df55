apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cpuwarden-dra
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [resourceslices]
  # Kustomize does not rewrite CEL, so this must fit whatever namespace, prefix or suffix it gives.
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:.*cpuwarden")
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
spec:
  policyName: cpuwarden-dra
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cpuwarden-claims
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [resource.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [resourceclaims/status]
  # Kustomize does not rewrite CEL, so this must fit whatever namespace, prefix or suffix it gives.
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:.*cpuwarden")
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
spec:
  policyName: cpuwarden-claims
  validationActions: [Deny]
