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
            - agent
            # To give exclusive CPUs only to pods in some namespaces:
            # - --exclusive-namespaces
            # - a,b
            # To give them only to pods with a label:
            # - --exclusive-selector
            # - k=v
