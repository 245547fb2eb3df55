# The agent's own DaemonSet, so that each node's agent has ended before its uninstall starts.
- op: add
  path: /spec/template/spec/initContainers
  value: []
# Made from the agent's container, to keep its image, privileges and mounts.
- op: copy
  from: /spec/template/spec/containers/0
  path: /spec/template/spec/initContainers/0
- {op: replace, path: /spec/template/spec/initContainers/0/name, value: uninstall}
- {op: replace, path: /spec/template/spec/initContainers/0/command, value: [cpuwarden, uninstall]}
- {op: remove, path: /spec/template/spec/initContainers/0/args}
- {op: remove, path: /spec/template/spec/initContainers/0/env}
- {op: remove, path: /spec/template/spec/initContainers/0/ports}
- {op: remove, path: /spec/template/spec/initContainers/0/startupProbe}
- {op: remove, path: /spec/template/spec/initContainers/0/livenessProbe}
- {op: remove, path: /spec/template/spec/initContainers/0/readinessProbe}

# A DaemonSet's pod must stay. This one turns ready when its node is done.
- op: replace
  path: /spec/template/spec/containers/0
  value:
    name: done
    imagePullPolicy: IfNotPresent
    command: [sleep, infinity]
    securityContext:
      runAsUser: 65534
      runAsGroup: 65534
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
- op: copy
  from: /spec/template/spec/initContainers/0/image
  path: /spec/template/spec/containers/0/image
