# For `promtool test rules`. A sample is a minute. Series that no alert names must stay quiet.
rule_files:
  - ../../deploy/monitoring/alerts.yaml

tests:
  - name: one stall of 50 ms is enough, and short ones are not
    interval: 1m
    input_series:
      - series: cpuwarden_longest_stall_seconds{namespace="shop",pod="db",container="c"}
        values: 0.0001x9 0.05x4 0.0001x10
      - series: cpuwarden_longest_stall_seconds{namespace="shop",pod="web",container="c"}
        values: 0.012x25
    alert_rule_test:
      - { alertname: CpuwardenStalled, eval_time: 9m, exp_alerts: [] }
      - alertname: CpuwardenStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, pod: db, container: c }
            exp_annotations:
              summary: shop/db/c has stalled for 50ms.
              runbook: docs/diagnosis.md#cpuwardenstalled
      - { alertname: CpuwardenStalled, eval_time: 16m, exp_alerts: [] }

  - name: stolen time counts against a container's size, up to a limit
    interval: 1m
    input_series:
      - series: cpuwarden_container_cpus{namespace="shop",pod="db",container="c"}
        values: 2x30
      - series: cpuwarden_delayed_seconds_total{namespace="shop",pod="db",container="c",cause="host"}
        values: 0+1.8x30
      - series: cpuwarden_delayed_seconds_total{namespace="shop",pod="db",container="c",cause="kernel"}
        values: 0+0.9x30
      # It was idle meanwhile.
      - series: cpuwarden_stolen_seconds_total{namespace="shop",pod="db",container="c",by="kernel"}
        values: 0+50x30
      # One burst.
      - series: cpuwarden_delayed_seconds_total{namespace="shop",pod="db",container="c",cause="container"}
        values: 0x15 60x14
      - series: cpuwarden_container_cpus{namespace="shop",pod="big",container="c"}
        values: 64x30
      - series: cpuwarden_delayed_seconds_total{namespace="shop",pod="big",container="c",cause="host"}
        values: 0+12x30
      - series: cpuwarden_delayed_seconds_total{namespace="shop",pod="big",container="c",cause="kernel"}
        values: 0+3x30
    alert_rule_test:
      - { alertname: CpuwardenTimeStolen, eval_time: 9m, exp_alerts: [] }
      - alertname: CpuwardenTimeStolen
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, pod: db, container: c, by: host }
            exp_annotations:
              summary: shop/db/c loses 3% of a CPU to host threads.
              runbook: docs/diagnosis.md#cpuwardentimestolen
          - exp_labels: { severity: warning, namespace: shop, pod: big, container: c, by: host }
            exp_annotations:
              summary: shop/big/c loses 20% of a CPU to host threads.
              runbook: docs/diagnosis.md#cpuwardentimestolen

  - name: interrupts
    interval: 1m
    input_series:
      - series: cpuwarden_container_cpus{namespace="shop",pod="db",container="c"}
        values: 2x30
      - series: cpuwarden_interrupt_seconds_total{namespace="shop",pod="db",container="c"}
        values: 0+9x30
      - series: cpuwarden_container_cpus{namespace="shop",pod="web",container="c"}
        values: 4x30
      - series: cpuwarden_interrupt_seconds_total{namespace="shop",pod="web",container="c"}
        values: 0+9x30
    alert_rule_test:
      - { alertname: CpuwardenInterruptsHeavy, eval_time: 14m, exp_alerts: [] }
      - alertname: CpuwardenInterruptsHeavy
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, pod: db, container: c }
            exp_annotations:
              summary: shop/db/c loses 15% of a CPU to interrupts.
              runbook: docs/diagnosis.md#cpuwardeninterruptsheavy

  - name: a container is short until its CPU returns
    interval: 1m
    input_series:
      - series: cpuwarden_container_missing_cpus{namespace="shop",pod="db",container="c"}
        values: 1x10 0x10
    alert_rule_test:
      - { alertname: CpuwardenContainerShort, eval_time: 4m, exp_alerts: [] }
      - { alertname: CpuwardenContainerShort, eval_time: 20m, exp_alerts: [] }
      - alertname: CpuwardenContainerShort
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: shop, pod: db, container: c }
            exp_annotations:
              summary: shop/db/c lacks 1 of its CPUs.
              runbook: docs/diagnosis.md#cpuwardencontainershort

  - name: node a is full, and node b is not
    interval: 1m
    input_series:
      - { series: 'cpuwarden_containers{instance="a",placement="unplaced"}', values: 2x30 }
      - { series: 'cpuwarden_containers{instance="b",placement="unplaced"}', values: 0x30 }
      - { series: 'cpuwarden_containers{instance="b",placement="shared"}', values: 9x30 }
      - { series: 'cpuwarden_shared_pool_exhausted{instance="a"}', values: 1x30 }
      - { series: 'cpuwarden_shared_pool_exhausted{instance="b"}', values: 0x30 }
    alert_rule_test:
      - { alertname: CpuwardenContainerUnplaced, eval_time: 9m, exp_alerts: [] }
      - { alertname: CpuwardenSharedPoolExhausted, eval_time: 14m, exp_alerts: [] }
      - alertname: CpuwardenContainerUnplaced
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, placement: unplaced }
            exp_annotations:
              summary: "Containers on a that wait for CPUs of their own: 2."
              runbook: docs/diagnosis.md#cpuwardencontainerunplaced
      - alertname: CpuwardenSharedPoolExhausted
        eval_time: 16m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Shared containers on a have only the reserved CPUs.
              runbook: docs/diagnosis.md#cpuwardensharedpoolexhausted

  - name: the first conflict and the second fire, and a gap in the scrapes does not
    interval: 1m
    input_series:
      - series: cpuwarden_conflicts_total{namespace="shop",pod="db",container="c"}
        values: _x5 1x24 _x20 1x9 2x5
    alert_rule_test:
      - { alertname: CpuwardenConflict, eval_time: 25m, exp_alerts: [] }
      - { alertname: CpuwardenConflict, eval_time: 52m, exp_alerts: [] }
      - alertname: CpuwardenConflict
        eval_time: 6m
        exp_alerts: &conflict
          - exp_labels: { severity: warning, namespace: shop, pod: db, container: c }
            exp_annotations:
              summary: Something keeps undoing the placement of shop/db/c.
              runbook: docs/diagnosis.md#cpuwardenconflict
      - { alertname: CpuwardenConflict, eval_time: 62m, exp_alerts: *conflict }

  - name: repairs that keep failing
    interval: 1m
    input_series:
      - { series: 'cpuwarden_mode{instance="stray",mode="enforcing"}', values: 1x30 }
      - { series: 'cpuwarden_violations_total{instance="stray",kind="drift"}', values: 0+2x30 }
      - { series: 'cpuwarden_repairs_total{instance="stray",kind="drift"}', values: 0+1x30 }
      - { series: 'cpuwarden_write_errors_total{instance="stray"}', values: 0+1x30 }
      - { series: 'cpuwarden_mode{instance="thread",mode="enforcing"}', values: 1x30 }
      - { series: 'cpuwarden_violations_total{instance="thread",kind="foreign_cpu"}', values: 0+1x30 }
      - { series: 'cpuwarden_repairs_total{instance="thread",kind="foreign_cpu"}', values: 0x30 }
      - { series: 'cpuwarden_mode{instance="write",mode="enforcing"}', values: 1x30 }
      - { series: 'cpuwarden_write_errors_total{instance="write"}', values: 0+12x30 }
      # Repaired drift, escapes left on purpose and a single failed write.
      - { series: 'cpuwarden_mode{instance="well",mode="enforcing"}', values: 1x30 }
      - { series: 'cpuwarden_violations_total{instance="well",kind="drift"}', values: 0+2x30 }
      - { series: 'cpuwarden_repairs_total{instance="well",kind="drift"}', values: 0+2x30 }
      - { series: 'cpuwarden_violations_total{instance="well",kind="escape"}', values: 0+2x30 }
      - { series: 'cpuwarden_repairs_total{instance="well",kind="escape"}', values: 0x30 }
      - { series: 'cpuwarden_write_errors_total{instance="well"}', values: 0x12 1x17 }
      - { series: 'cpuwarden_mode{instance="observing",mode="enforcing"}', values: 0x30 }
      - { series: 'cpuwarden_violations_total{instance="observing",kind="drift"}', values: 0+2x30 }
      - { series: 'cpuwarden_repairs_total{instance="observing",kind="drift"}', values: 0x30 }
    alert_rule_test:
      - { alertname: CpuwardenRepairsFailing, eval_time: 14m, exp_alerts: [] }
      - alertname: CpuwardenRepairsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: stray }
            exp_annotations:
              summary: The agent on stray cannot keep containers on their CPUs.
              runbook: docs/diagnosis.md#cpuwardenrepairsfailing
          - exp_labels: { severity: critical, instance: thread }
            exp_annotations:
              summary: The agent on thread cannot keep containers on their CPUs.
              runbook: docs/diagnosis.md#cpuwardenrepairsfailing
          - exp_labels: { severity: critical, instance: write }
            exp_annotations:
              summary: The agent on write cannot keep containers on their CPUs.
              runbook: docs/diagnosis.md#cpuwardenrepairsfailing

  - name: conditions, but not where the agent observes, nor for want of a shield that is off
    interval: 1m
    input_series:
      - { series: 'cpuwarden_mode{instance="a",mode="enforcing"}', values: 1x20 }
      - { series: 'cpuwarden_mode{instance="b",mode="enforcing"}', values: 1x20 }
      - { series: 'cpuwarden_mode{instance="c",mode="enforcing"}', values: 0x20 }
      - { series: 'cpuwarden_shield_enabled{instance="a",shield="host"}', values: 1x20 }
      - { series: 'cpuwarden_shield_enabled{instance="b",shield="host"}', values: 0x20 }
      - { series: 'cpuwarden_shield_enabled{instance="b",shield="irq"}', values: 1x20 }
      - series: 'cpuwarden_container_condition{instance="a",namespace="n",pod="p",container="lost",type="Placed"}'
        values: 0x20
      - series: 'cpuwarden_container_condition{instance="a",namespace="n",pod="p",container="lost",type="Alone"}'
        values: 0x20
      - series: 'cpuwarden_container_condition{instance="a",namespace="n",pod="p",container="lost",type="FromStart"}'
        values: 0x20
      - series: 'cpuwarden_container_condition{instance="a",namespace="n",pod="p",container="late",type="Placed"}'
        values: 1x20
      - series: 'cpuwarden_container_condition{instance="a",namespace="n",pod="p",container="late",type="Alone"}'
        values: 0x20
      - series: 'cpuwarden_container_condition{instance="a",namespace="n",pod="p",container="late",type="FromStart"}'
        values: 0x20
      - series: 'cpuwarden_container_condition{instance="b",namespace="n",pod="p",container="open",type="Placed"}'
        values: 1x20
      - series: 'cpuwarden_container_condition{instance="b",namespace="n",pod="p",container="open",type="Alone"}'
        values: 0x20
      - series: 'cpuwarden_container_condition{instance="b",namespace="n",pod="p",container="open",type="FromStart"}'
        values: 1x20
      - series: 'cpuwarden_container_condition{instance="c",namespace="n",pod="p",container="watched",type="Placed"}'
        values: 0x20
    alert_rule_test:
      - { alertname: CpuwardenNotPlaced, eval_time: 9m, exp_alerts: [] }
      - alertname: CpuwardenNotPlaced
        eval_time: 11m
        exp_alerts:
          - exp_labels:
              { severity: warning, instance: a, namespace: "n", pod: p, container: lost, type: Placed }
            exp_annotations:
              summary: n/p/lost does not run on the CPUs that it asked for.
              runbook: docs/diagnosis.md#cpuwardennotplaced
      - { alertname: CpuwardenNotAlone, eval_time: 9m, exp_alerts: [] }
      - alertname: CpuwardenNotAlone
        eval_time: 11m
        exp_alerts:
          - exp_labels:
              { severity: warning, instance: a, namespace: "n", pod: p, container: late, type: Alone }
            exp_annotations:
              summary: Despite the shield, others can run on the CPUs of n/p/late.
              runbook: docs/diagnosis.md#cpuwardennotalone
      - { alertname: CpuwardenPlacedLate, eval_time: 9m, exp_alerts: [] }
      - alertname: CpuwardenPlacedLate
        eval_time: 11m
        exp_alerts:
          - exp_labels:
              { severity: info, instance: a, namespace: "n", pod: p, container: late, type: FromStart }
            exp_annotations:
              summary: n/p/late began before it had its CPUs.
              runbook: docs/diagnosis.md#cpuwardenplacedlate

  - name: memory that stays far from a placed workload
    interval: 1m
    input_series:
      - { series: 'cpuwarden_container_condition{namespace="n",pod="p",container="c",type="MemoryLocal"}', values: 0x40 }
      - { series: 'cpuwarden_container_condition{namespace="n",pod="p",container="c",type="Placed"}', values: 1x40 }
    alert_rule_test:
      - { alertname: CpuwardenMemoryFar, eval_time: 29m, exp_alerts: [] }
      - alertname: CpuwardenMemoryFar
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: info, namespace: "n", pod: p, container: c, type: MemoryLocal }
            exp_annotations:
              summary: n/p/c is far from its memory.
              runbook: docs/diagnosis.md#cpuwardenmemoryfar

  - name: a forgotten pause
    interval: 1m
    input_series:
      - { series: 'cpuwarden_mode{instance="a",mode="paused"}', values: 1x70 }
      - { series: 'cpuwarden_mode{instance="b",mode="paused"}', values: 0x70 }
      - { series: 'cpuwarden_mode{instance="b",mode="observing"}', values: 1x70 }
    alert_rule_test:
      - { alertname: CpuwardenPaused, eval_time: 59m, exp_alerts: [] }
      - alertname: CpuwardenPaused
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, mode: paused }
            exp_annotations:
              summary: The agent on a has been paused for over an hour.
              runbook: docs/diagnosis.md#cpuwardenpaused

  - name: an agent that is down, but not one that restarts, nor another job
    interval: 1m
    input_series:
      - { series: 'up{job="cpuwarden/cpuwarden",instance="a"}', values: 0x10 }
      - { series: 'up{job="cpuwarden/cpuwarden",instance="b"}', values: 1x3 0x3 1x2 }
      - { series: 'up{job="other",instance="a"}', values: 0x10 }
    alert_rule_test:
      - { alertname: CpuwardenDown, eval_time: 4m, exp_alerts: [] }
      - alertname: CpuwardenDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, job: cpuwarden/cpuwarden, instance: a }
            exp_annotations:
              summary: The agent on a does not answer.
              runbook: docs/diagnosis.md#cpuwardendown

  - name: NRI is missed only where it is needed
    interval: 1m
    input_series:
      - series: cpuwarden_nri_connected{instance="a"}
        values: 0x10
      - series: cpuwarden_nri_needed{instance="a"}
        values: 1x10
      - series: cpuwarden_nri_connected{instance="b"}
        values: 0x10
      - series: cpuwarden_nri_needed{instance="b"}
        values: 0x10
    alert_rule_test:
      - { alertname: CpuwardenNriLost, eval_time: 4m, exp_alerts: [] }
      - alertname: CpuwardenNriLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations:
              summary: The agent on a cannot place containers before they start.
              runbook: docs/diagnosis.md#cpuwardennrilost

  - name: a gate that is switched off is not missed
    interval: 1m
    input_series:
      - series: cpuwarden_gate_in_force{instance="a"}
        values: 0x70
      - series: cpuwarden_gate_enabled{instance="a"}
        values: 1x70
      - series: cpuwarden_nri_connected{instance="a"}
        values: 1x70
      - series: cpuwarden_gate_in_force{instance="b"}
        values: 0x70
      - series: cpuwarden_gate_enabled{instance="b"}
        values: 0x70
      - series: cpuwarden_nri_connected{instance="b"}
        values: 1x70
    alert_rule_test:
      - { alertname: CpuwardenGateNotInForce, eval_time: 59m, exp_alerts: [] }
      - alertname: CpuwardenGateNotInForce
        eval_time: 61m
        exp_alerts:
          - exp_labels: { severity: info, instance: a }
            exp_annotations:
              summary: Containers on a would start unpinned if the agent were away.
              runbook: docs/diagnosis.md#cpuwardengatenotinforce

  - name: bad settings
    interval: 1m
    input_series:
      - series: cpuwarden_bad_settings{instance="a"}
        values: 1x15
      - series: cpuwarden_bad_settings{instance="b"}
        values: 0x15
    alert_rule_test:
      - { alertname: CpuwardenBadSettings, eval_time: 9m, exp_alerts: [] }
      - alertname: CpuwardenBadSettings
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: The agent on a goes by its last good settings.
              runbook: docs/diagnosis.md#cpuwardenbadsettings

  - name: a fallback that outlasts a changeover
    interval: 1m
    input_series:
      - series: cpuwarden_fallback{instance="a"}
        values: 1x40
      - series: cpuwarden_fallback{instance="b"}
        values: 1x10 0x29
    alert_rule_test:
      - { alertname: CpuwardenFellBack, eval_time: 29m, exp_alerts: [] }
      - alertname: CpuwardenFellBack
        eval_time: 31m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a }
            exp_annotations:
              summary: Kubelet on a does not fit the agent's step.
              runbook: docs/diagnosis.md#cpuwardenfellback
