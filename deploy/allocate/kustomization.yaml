# Step 3: the agent decides and enforces. Kubelet's cpuManagerPolicy must be none.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

patches:
  - path: daemonset.yaml

configMapGenerator:
  - name: cpuwarden
    namespace: cpuwarden
    behavior: replace
    files:
      - config.yaml
