# Step 4: as step 3, and the agent serves ResourceClaims. It needs DRAConsumableCapacity.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

labels:
  - pairs:
      app.kubernetes.io/name: cpuwarden

resources:
  - ../allocate
  - deviceclass.yaml
  - rbac.yaml
  - policy.yaml

patches:
  - target: {kind: DaemonSet, name: cpuwarden}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --dra}
