# Step 2: kubelet's static policy decides, and the agent enforces what it has assigned.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

patches:
  - path: daemonset.yaml
