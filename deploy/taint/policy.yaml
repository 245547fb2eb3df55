apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cpuwarden-taint
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  # Kustomize does not rewrite CEL, so this must fit whatever namespace, prefix or suffix it gives.
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:.*cpuwarden")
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
    - message: an agent may change only the taint cpuwarden/not-ready:NoSchedule
      expression: |-
        object.spec.?taints.orValue([]).filter(
          t, t.key != "cpuwarden/not-ready" || t.effect != "NoSchedule") ==
        oldObject.spec.?taints.orValue([]).filter(
          t, t.key != "cpuwarden/not-ready" || t.effect != "NoSchedule")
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
spec:
  policyName: cpuwarden-taint
  validationActions: [Deny]
