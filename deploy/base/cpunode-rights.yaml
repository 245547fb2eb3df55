# The policy below narrows this to each agent's own node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cpuwarden-cpunode
rules:
  - apiGroups: [fleet.cpuwarden]
    resources: [cpunodes]
    verbs: [list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cpuwarden-cpunode
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cpuwarden-cpunode}
subjects:
  - {kind: ServiceAccount, name: cpuwarden}
---
# For people. Whoever has the role "view" for the whole cluster has this too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cpuwarden-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [fleet.cpuwarden]
    resources: [cpunodes]
    verbs: [get, list, watch]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cpuwarden-cpunode
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [fleet.cpuwarden]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE]
        resources: [cpunodes]
  # Kustomize does not rewrite CEL, so this must fit whatever namespace, prefix or suffix it gives.
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:.*cpuwarden")
  variables:
    - name: node
      expression: request.userInfo.extra[?"authentication.kubernetes.io/node-name"][0].orValue("")
    - name: pod
      expression: request.userInfo.extra[?"authentication.kubernetes.io/pod-name"][0].orValue("")
  validations:
    - message: an agent may write only its own node's CPUNode
      expression: object.metadata.name == variables.node
    - message: a CPUNode must be deleted with its node
      expression: |-
        object.metadata.?ownerReferences.orValue([]).map(o, [o.kind, o.name]) == [["Node", variables.node]] &&
        object.metadata.?finalizers == (oldObject == null ? optional.none() : oldObject.metadata.?finalizers)
    # The plugin runs its commands in that pod.
    - message: an agent may name only its own pod
      expression: |-
        !object.?status.agent.hasValue() || object.status.agent.pod == variables.pod &&
        object.status.agent["namespace"] == request.userInfo.username.split(":")[2]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cpuwarden-cpunode
spec:
  policyName: cpuwarden-cpunode
  validationActions: [Deny]
