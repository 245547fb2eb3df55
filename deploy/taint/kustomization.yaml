# Has the agent remove the start-up taint. List it under `components`, beside a step's overlay.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

labels:
  - pairs:
      app.kubernetes.io/name: cpuwarden

resources:
  - rbac.yaml
  - policy.yaml

# With --taint=restore it also puts the taint back when it stops.
patches:
  - target: {kind: DaemonSet, name: cpuwarden}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --taint=remove}
