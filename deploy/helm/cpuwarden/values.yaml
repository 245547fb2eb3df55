# observe: report each violation, and change nothing.
# follow-kubelet: enforce what kubelet's static policy has assigned.
# allocate: decide and enforce. Kubelet's cpuManagerPolicy must be none.
# dra: the same, and serve ResourceClaims.
# remove: put the nodes back as they were. Do this before "helm uninstall".
step: observe

# KubeletConfiguration keys, such as reservedSystemCPUs. Each node's kubelet supplies the defaults.
# The steps allocate and dra add strict-cpu-reservation, unless cpuManagerPolicyOptions here names it.
settings: {}

# What the agent does about the start-up taint cpuwarden/not-ready:NoSchedule.
# ignore; remove it once it can place; or restore, which also puts it back when it stops.
taint: ignore
# Another key for that taint, such as one that your autoscaler knows. Empty for the usual one.
taintKey: ""

# In the steps allocate and dra, hold a container that is to have CPUs of its own while the agent
# is away. With false it starts on every CPU, and is moved later.
gate: true

# Any of host, irq and partition.
shields: []

# More flags for the agent, such as --exclusive-namespaces=a,b.
extraArgs: []

image:
  repository: cpuwarden
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - operator: Exists

# No CPU limit: throttling would stand in front of a repair.
resources:
  requests:
    cpu: 20m
    memory: 32Mi

maxUnavailable: 10%

# Nodes with values of their own. A node belongs to the first pool whose nodeSelector it matches,
# and to the pool "default" if to none. A pool's maps are merged over those above, and its lists
# replace them.
pools: []
#  - name: dpdk
#    nodeSelector: {pool: dpdk}
#    step: allocate
#    shields: [host, irq]

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  rules: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  # For all three, so that your Prometheus selects them.
  labels: {}
