# Removal: put every node back as it was, and only then delete the rest.
#
#   kubectl apply -k deploy/remove
#   kubectl -n cpuwarden rollout status daemonset/cpuwarden
#   kubectl delete -k deploy/remove
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

patches:
  - path: daemonset.yaml
    target:
      kind: DaemonSet
      name: cpuwarden
