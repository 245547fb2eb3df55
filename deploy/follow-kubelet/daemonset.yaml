apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cpuwarden
  namespace: cpuwarden
spec:
  template:
    spec:
      containers:
        - name: agent
          args:
            - --allocator
            - kubelet
