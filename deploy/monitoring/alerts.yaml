# Prometheus rules. Each alert has a section in docs/diagnosis.md.
groups:
  - name: cpuwarden
    rules:
      # The gauge holds a stall for five minutes, so a single one is enough.
      - alert: CpuwardenStalled
        expr: cpuwarden_longest_stall_seconds > 0.02
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} has stalled for
            {{ $value | humanizeDuration }}.
          runbook: docs/diagnosis.md#cpuwardenstalled

      # 1% of the container's CPUs, but no more than a tenth of one: a large container must not
      # hide an intruder on a single CPU.
      - alert: CpuwardenTimeStolen
        expr: |
          sum without (cause) (label_replace(
            rate(cpuwarden_delayed_seconds_total{cause=~"container|host|kernel"}[5m]),
            "by", "$1", "cause", "(.*)"))
            > ignoring (by) group_left clamp_max(0.01 * cpuwarden_container_cpus, 0.1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} loses
            {{ $value | humanizePercentage }} of a CPU to {{ $labels.by }} threads.
          runbook: docs/diagnosis.md#cpuwardentimestolen

      # Higher, since a container's own traffic causes interrupts too.
      - alert: CpuwardenInterruptsHeavy
        expr: |
          rate(cpuwarden_interrupt_seconds_total[5m])
            > clamp_max(0.05 * cpuwarden_container_cpus, 0.5)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} loses
            {{ $value | humanizePercentage }} of a CPU to interrupts.
          runbook: docs/diagnosis.md#cpuwardeninterruptsheavy

      # An agent that observes or is paused places nothing.
      - alert: CpuwardenNotPlaced
        expr: |
          cpuwarden_container_condition{type="Placed"} == 0
            and on (job, instance) cpuwarden_mode{mode="enforcing"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} does not run on the
            CPUs that it asked for.
          runbook: docs/diagnosis.md#cpuwardennotplaced

      # Without a shield nobody is alone, and the operator has chosen that.
      - alert: CpuwardenNotAlone
        expr: |
          cpuwarden_container_condition{type="Alone"} == 0
            and ignoring (type) cpuwarden_container_condition{type="Placed"} == 1
            and on (job, instance) cpuwarden_shield_enabled{shield=~"host|partition"} == 1
            and on (job, instance) cpuwarden_mode{mode="enforcing"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Despite the shield, others can run on the CPUs of
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }}.
          runbook: docs/diagnosis.md#cpuwardennotalone

      # Many programs do not mind, so this is no warning.
      - alert: CpuwardenPlacedLate
        expr: |
          cpuwarden_container_condition{type="FromStart"} == 0
            and ignoring (type) cpuwarden_container_condition{type="Placed"} == 1
            and on (job, instance) cpuwarden_mode{mode="enforcing"} == 1
        for: 10m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} began before it had
            its CPUs.
          runbook: docs/diagnosis.md#cpuwardenplacedlate

      - alert: CpuwardenMemoryFar
        expr: |
          cpuwarden_container_condition{type="MemoryLocal"} == 0
            and ignoring (type) cpuwarden_container_condition{type="Placed"} == 1
        for: 30m
        labels:
          severity: info
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} is far from its
            memory.
          runbook: docs/diagnosis.md#cpuwardenmemoryfar

      - alert: CpuwardenContainerShort
        expr: cpuwarden_container_missing_cpus > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }} lacks {{ $value }} of
            its CPUs.
          runbook: docs/diagnosis.md#cpuwardencontainershort

      - alert: CpuwardenContainerUnplaced
        expr: |
          cpuwarden_containers{placement="unplaced"} > 0
            unless on (job, instance) cpuwarden_mode{mode="observing"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Containers on {{ $labels.instance }} that wait for CPUs of their own: {{ $value }}."
          runbook: docs/diagnosis.md#cpuwardencontainerunplaced

      - alert: CpuwardenSharedPoolExhausted
        expr: cpuwarden_shared_pool_exhausted == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Shared containers on {{ $labels.instance }} have only the reserved CPUs.
          runbook: docs/diagnosis.md#cpuwardensharedpoolexhausted

      # The series is born at 1, and increase() does not see that step.
      - alert: CpuwardenConflict
        expr: |
          increase(cpuwarden_conflicts_total[10m]) > 0
            or (cpuwarden_conflicts_total unless last_over_time(cpuwarden_conflicts_total[1d] offset 10m))
        labels:
          severity: warning
        annotations:
          summary: >-
            Something keeps undoing the placement of
            {{ $labels.namespace }}/{{ $labels.pod }}/{{ $labels.container }}.
          runbook: docs/diagnosis.md#cpuwardenconflict

      # `for` is longer than the window, so one failure is not enough. Some escapes are left
      # standing on purpose, and so is everything while the agent observes or is paused.
      - alert: CpuwardenRepairsFailing
        expr: |
          (
            sum without (kind) (
              increase(cpuwarden_violations_total{kind!="escape"}[10m])
                - increase(cpuwarden_repairs_total[10m])
            ) > 0.5
              or increase(cpuwarden_write_errors_total[10m]) > 0
          )
            and ignoring (mode) cpuwarden_mode{mode="enforcing"} == 1
        for: 15m
        labels:
          severity: critical
        annotations:
          summary: The agent on {{ $labels.instance }} cannot keep containers on their CPUs.
          runbook: docs/diagnosis.md#cpuwardenrepairsfailing

      - alert: CpuwardenPaused
        expr: cpuwarden_mode{mode="paused"} == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.instance }} has been paused for over an hour.
          runbook: docs/diagnosis.md#cpuwardenpaused

      - alert: CpuwardenNriLost
        expr: cpuwarden_nri_connected == 0 and cpuwarden_nri_needed == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The agent on {{ $labels.instance }} cannot place containers before they start.
          runbook: docs/diagnosis.md#cpuwardennrilost

      # It is so from the first installation until the runtime next starts, and harms nothing then.
      - alert: CpuwardenGateNotInForce
        expr: |
          cpuwarden_gate_in_force == 0
            and cpuwarden_gate_enabled == 1
            and cpuwarden_nri_connected == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: Containers on {{ $labels.instance }} would start unpinned if the agent were away.
          runbook: docs/diagnosis.md#cpuwardengatenotinforce

      - alert: CpuwardenBadSettings
        expr: cpuwarden_bad_settings == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.instance }} goes by its last good settings.
          runbook: docs/diagnosis.md#cpuwardenbadsettings

      # A changeover passes through this state.
      - alert: CpuwardenFellBack
        expr: cpuwarden_fallback == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: Kubelet on {{ $labels.instance }} does not fit the agent's step.
          runbook: docs/diagnosis.md#cpuwardenfellback

      - alert: CpuwardenDown
        expr: up{job=~".*cpuwarden.*"} == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The agent on {{ $labels.instance }} does not answer.
          runbook: docs/diagnosis.md#cpuwardendown
