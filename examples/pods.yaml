# cpuwarden plan --topology 'pack:2 [numa] l3:2 core:4 pu:2' \
#     --config examples/kubelet.yaml examples/pods.yaml
apiVersion: v1
kind: Pod
metadata: {name: db}
spec:
  containers:
    - name: postgres # Guaranteed, whole CPUs: exclusive
      image: postgres:17
      resources:
        limits: {cpu: 6, memory: 8Gi}
    - name: exporter # Guaranteed, but a fraction: shared
      image: prometheuscommunity/postgres-exporter
      resources:
        limits: {cpu: 250m, memory: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway}
spec:
  replicas: 2
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - name: envoy
          image: envoyproxy/envoy:v1.31.0
          resources:
            limits: {cpu: 4000m, memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata: {name: cache}
spec:
  containers:
    - name: redis # no memory limit, so not Guaranteed
      image: redis:7
      resources:
        limits: {cpu: 2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: encode}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: ffmpeg # one and a half cores, which full-pcpus-only refuses
          image: linuxserver/ffmpeg
          resources:
            limits: {cpu: 3, memory: 2Gi}
