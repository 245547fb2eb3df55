# A user's overlay, which moves the agent to another namespace and renames its objects.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: infra
namePrefix: our-
nameSuffix: -blue

resources:
  - ../../../deploy/dra

components:
  - ../../../deploy/taint
