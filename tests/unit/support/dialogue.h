/* Allocator tests written as text: a machine, its settings, and requests with their decisions. */
#pragma once

#include "support/scenario.h"

/*
 * A step is "REQUEST -> OUTCOME". With no arrow it only sets the scene, and must not be refused.
 *
 *   admit, start, arrive, resize  CONTAINER=AMOUNT, and any of the words below
 *   batch                         perhaps "trial" or "failing=STEP", then items with ";" between
 *   stop                          CONTAINER
 *   found, init-done, ended       POD
 *   follow                        kubelet's shared CPUs, then each CONTAINER=CPUS
 *   online, unreadable            CPUS: a hotplug, with and without a topology
 *   retry                         CONTAINER, or none
 *   reserve                       CPUS: new settings
 *   synced                        perhaps a container that has a claim
 *   pause, resume                 whether the targets are in force
 *   undo, undo-gone               the kernel refuses the last decision; the second with -ENODEV
 *   machine                       any of "shield", "host", "partial", "unsafe", "isolcpus" (CPU 7),
 *                                 "sleepless", "numa", "local" and "memory-manager"
 *   chose                         CGROUP KIND CPUS, and perhaps "weak" or "all"
 *   restart                       a new allocator takes over the ledger
 *
 * A container is "POD" or "POD/NAME", and a "'" after it makes another instance. Names give QoS and
 * kind as in a scenario, and "besteffort" is a QoS too. The words after it are its flags (see
 * dialogue.c), "created=TIME", "on=CPUS" where it is found, "given=CPUS" by CRI-O, "device=NODES",
 * "cpuset=CPUS", "claim=NODE:COUNT", "memory=GIB", "late", "+NAME=AMOUNT" for a peer in its pod,
 * and any tuning option. A resize may be "done" already. One that is "in=CGROUP" heeds what others
 * have chosen.
 *
 * The outcome has each of these that applies, in this order: a refusal's reason or "fails"; the
 * answer ("owns CPUS", "shares CPUS" or "waits on CPUS"); the targets that the enforcer is sent
 * ("a=2-3", "b=shared"); "pool CPUS" if the pools changed; "claims CPUS"; incidents ("refusal a",
 * "short a on 2"); "adopts a"; and "saves". Else it is "nothing", or "looks again" if the enforcer
 * is called all the same, or "cannot" for an undo that is not offered.
 *
 * An item is an action and a container, which may also be "running", or have "waits", "had=CPUS"
 * and "was=NAME". The outcome of a batch lists its steps, each "kernel" with what the enforcer is
 * sent.
 *
 * Some steps only ask: "ledger", "holds" for those that have changed, "counts", "needs", "show
 * reserved", "show CONTAINER" for its placement, amount and target, and "news" for what was
 * announced since the last such step ("change a 2-3>2-4: CAUSE"). "said" gives the last batch's
 * refusal or warnings, and "began CONTAINER" whether it was placed in time.
 */
struct dialogue {
	const char *name;
	const char *machine;
	const char *settings; /* as for scenario_ledger() */
	const char *steps[12];
};

/* Runs each as a cmocka test, and returns how many failed. */
int dialogue_run_all(const struct dialogue *dialogues, size_t count);
