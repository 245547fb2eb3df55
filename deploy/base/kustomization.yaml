# Step 1: report each violation and what would be done about it, and change nothing.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: cpuwarden

labels:
  - pairs:
      app.kubernetes.io/name: cpuwarden
    includeSelectors: true

resources:
  - namespace.yaml
  - rbac.yaml
  - cpunode.yaml
  - cpunode-rights.yaml
  - quota.yaml
  - daemonset.yaml

# The generated name ends in a hash of the file, so a changed file rolls the pods.
configMapGenerator:
  - name: cpuwarden
    files:
      - config.yaml

# Add newName to pull the image from a registry of yours.
images:
  - name: cpuwarden
    newTag: 0.2.0
