/* Placement tests written as text: a machine, its settings, and steps with their outcomes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "policy/ledger.h"

/* Threads of a core have adjacent numbers in all of these. */
#define ONE_NODE "pack:1 [numa] core:4 pu:2"
#define TWO_NODES "pack:2 [numa] core:4 pu:2"  /* 0-7 and 8-15 */
#define FOUR_NODES "pack:2 numa:2 core:2 pu:2" /* 0-3 and 4-7; 8-11 and 12-15 */

/*
 * An action is a verb, a pod and, for admit and resize, containers: "admit a init=4 main=500m@1".
 * A name that starts with "init" or "side" gives the kind, and each "@NODES" is a device. A pod
 * whose name starts with "burstable" is that. Other verbs: release, release-init, shared, reserved.
 * "main=#2-3" names its CPUs, and a pod whose name starts with "host" prefers its devices. A
 * container with "lone" in its name keeps its siblings idle.
 *
 * The outcome is the pod's assignments ("init=2-5 main=2"), a list of CPUs, or a refusal's reason,
 * which a colon and a part of its message may follow.
 */
struct scenario {
	const char *name;
	const char *machine;
	const char *settings;
	struct {
		const char *action;
		const char *outcome;
	} steps[8];
};

/*
 * `settings` are words: kubelet's options, "topology=POLICY", "scope=SCOPE", "policy=POLICY" (else
 * static), "reserved=CPUS", "reserve=QUANTITY", "exclusive=CPUS", "isolated=CPUS" and "mixed=CPUS".
 * Two more change the machine: "offline=CPUS", and "near=NODES", which gives it distances, shorter
 * among those nodes.
 */
int scenario_ledger(const char *machine, const char *settings, struct cw_ledger **ledger,
		    struct cw_error *error);

void scenario_step(struct cw_ledger *ledger, const char *action, const char *outcome);

/* Runs each as a cmocka test, and returns how many failed. */
int scenario_run_all(const struct scenario *scenarios, size_t count);

struct cw_cpuset scenario_cpus(const char *list);
void scenario_assert_says(const struct cw_error *error, const char *part);
