apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cpuwarden
spec:
  # No surge: a node's old agent is gone before its new one starts. Pinning holds meanwhile.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 10%
  template:
    spec:
      serviceAccountName: cpuwarden
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # BPF reports the host's process IDs, and /proc/1/root leads to the cgroups, kubelet's
      # files, the runtime and D-Bus, wherever the distribution keeps them.
      hostPID: true
      # The agent must run before the pod network does, and when it is broken.
      hostNetwork: true
      enableServiceLinks: false
      containers:
        - name: agent
          image: cpuwarden
          imagePullPolicy: IfNotPresent
          # What every step shares. An overlay replaces only args.
          command:
            - cpuwarden
            - agent
            - --config
            - /etc/cpuwarden/config.yaml
            - --node-name
            - $(NODE_NAME)
            - --metrics-address
            - "[$(HOST_IP)]:9743" # The brackets are for IPv6, and harmless around IPv4.
            - --on-mismatch
            - observe
            - --on-bad-settings
            - keep
          args:
            - --observe
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: HOST_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            # The CPUNode names this pod, so that "kubectl cpuwarden" can find it.
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          ports:
            - name: metrics
              containerPort: 9743
          # Patient probes: a busy node is the worst place to restart the agent.
          startupProbe:
            httpGet:
              path: /healthz
              port: metrics
            # A probe that comes before the agent listens is a Warning.
            initialDelaySeconds: 5
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 10
          # No CPU limit: throttling would stand in front of a repair.
          resources:
            requests:
              cpu: 20m
              memory: 32Mi
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - name: config
              mountPath: /etc/cpuwarden
              readOnly: true
            - name: state
              mountPath: /run/cpuwarden
            # Bidirectional, so that a BPF file system mounted here outlives the pod.
            - name: bpf
              mountPath: /sys/fs/bpf
              mountPropagation: Bidirectional
      volumes:
        - name: config
          configMap:
            name: cpuwarden
        - name: state
          hostPath:
            path: /run/cpuwarden
            type: DirectoryOrCreate
        - name: bpf
          hostPath:
            path: /sys/fs/bpf
            type: Directory
