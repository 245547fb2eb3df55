# Each agent keeps one CPUNode, which has the name of its node. No text may hold a control character,
# so that a node cannot write to its readers' terminals.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cpunodes.fleet.cpuwarden
  labels:
    app.kubernetes.io/name: cpuwarden
spec:
  group: fleet.cpuwarden
  scope: Cluster
  names: {kind: CPUNode, plural: cpunodes, singular: cpunode}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Step, type: string, jsonPath: .status.step}
        - {name: Health, type: string, jsonPath: .status.health}
        - {name: Exclusive, type: integer, jsonPath: .status.exclusiveCPUs}
        - {name: Busy%, type: integer, jsonPath: .status.busyPercent}
        - {name: Free-Cores, type: integer, jsonPath: .status.mostFreeCores}
        - {name: Worst-Stall, type: string, jsonPath: .status.worstStall}
        - {name: Updated, type: date, jsonPath: .status.updated, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
      schema:
        openAPIV3Schema:
          description: The exclusive CPUs of one node, their owners, and the stalls of the last day.
          type: object
          properties:
            status:
              description: What the node's agent last saw. It is written only when it changes.
              type: object
              properties:
                updated:
                  description: When the agent saw this.
                  type: string
                  format: date-time
                agent:
                  description: The agent's pod.
                  type: object
                  required: [namespace, pod]
                  properties:
                    namespace: &name {type: string, maxLength: 320, pattern: '^\P{Cc}*$'}
                    pod: *name
                step:
                  <<: *name
                  description: What the agent does, as the Helm value step names it.
                health:
                  <<: *name
                  description: >-
                    OK, or else the first of these that applies: Stopped, FellBack, Paused, BadSettings,
                    NoNRI, NoDRA, NoGate and NotPlaced.
                message:
                  <<: *name
                  description: What is wrong, unless health is OK.
                exclusiveCPUs:
                  description: How many CPUs have an owner.
                  type: integer
                busyPercent: &busy
                  description: >-
                    How busy the exclusive CPUs have been for about five minutes. A change of less than
                    10 is not written.
                  type: integer
                mostFreeCores:
                  description: The most whole cores that are free on any one NUMA node.
                  type: integer
                numaNodes:
                  description: Each NUMA node that has CPUs.
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    properties:
                      id: {type: integer}
                      exclusiveCPUs: {type: integer}
                      freeCPUs: {type: integer, description: The CPUs that a new owner could get.}
                      freeCores: {type: integer, description: The cores all of whose CPUs are free.}
                containers:
                  description: The containers that ask for CPUs of their own, and all Guaranteed ones.
                  type: array
                  maxItems: 1024
                  items:
                    type: object
                    properties:
                      namespace: *name
                      pod: *name
                      container: *name
                      state:
                        description: Whether it has CPUs of its own, cannot start without them, or shares.
                        type: string
                        enum: [Exclusive, Waiting, Sharing]
                      reason:
                        <<: *name
                        description: Why it has no CPUs of its own, or too few.
                      cpus: {type: string, maxLength: 5120, pattern: '^[-,0-9]*$'}
                      numaNodes: {type: string, maxLength: 5120, pattern: '^[-,0-9]*$'}
                      busyPercent: *busy
                      conditions:
                        description: Placed, Alone, FromStart and MemoryLocal, in this order.
                        type: array
                        maxItems: 8
                        items:
                          type: object
                          properties:
                            type: *name
                            status: {type: string, enum: ["True", "False", Unknown]}
                            message:
                              <<: *name
                              description: Why the condition is not true.
                omittedContainers:
                  description: How many containers did not fit in the list.
                  type: integer
                worstStall:
                  <<: *name
                  description: The length and the pod of the first of the stalls.
                stalls:
                  description: The longest stall of each of the worst victims of the last 24 hours.
                  type: array
                  maxItems: 16
                  items:
                    type: object
                    required: [time, microseconds]
                    properties:
                      time: {type: string, format: date-time}
                      namespace: *name
                      pod: *name
                      container: *name
                      microseconds: {type: integer}
                      cause:
                        <<: *name
                        description: The cause, as "cpuwarden why -o json" names it.
                      author:
                        <<: *name
                        description: The workload and the command, the device, or the kernel thread.
                      function:
                        <<: *name
                        description: The kernel function that it ran.
