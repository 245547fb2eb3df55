/* The parts of `cpuwarden plan`: a node that exists only on paper. */
#pragma once

#include "kube/manifest.h"
#include "kube/manifest_pod.h"
#include "policy/ledger.h"
#include "settings/settings.h"

/* Replicas of a pod with many containers are cheap to write down, but not to plan. */
#define CW_PLAN_MAX_CONTAINERS 1000000

struct cw_plan {
	struct cw_ledger *ledger;
	const struct cw_manifest *manifest;
	struct cw_devices devices;
	const char *node; /* NULL for the pods of every node */
	FILE *out;
	bool json, colour;

	json_t *pods;  /* those admitted, by UID: { "name": "namespace/pod", "cpu": thousandths } */
	json_t *uids;  /* of those pods, by kind, namespace and name */
	json_t *notes; /* by format: [the first message, how many there were] */
	size_t steps, containers;
	bool any_refused;
};

/* Starts from kubelet's checkpoint, if that fits the machine and the settings. */
int cw_plan_restore(struct cw_plan *plan, const char *path, struct cw_error *error);

/* Admits, resizes or releases the entry's pods, and prints what became of each. */
int cw_plan_apply(struct cw_plan *plan, const struct cw_manifest_entry *entry,
		  struct cw_error *error);

/* Defers a warning until the plan has succeeded. Warnings with the same format are merged. */
void cw_plan_note(struct cw_plan *plan, const char *format, ...) CW_PRINTF(2, 3);
void cw_plan_log_notes(const struct cw_plan *plan);

/* Notes what the plan leaves out: of its node, of one pod, and of the input once it is applied. */
void cw_plan_note_settings(struct cw_plan *plan, const struct cw_settings *settings);
void cw_plan_note_topology(struct cw_plan *plan, const char *file);
void cw_plan_note_pod(struct cw_plan *plan, const struct cw_manifest_entry *entry,
		      const struct cw_manifest_pod *pod);
void cw_plan_note_input(struct cw_plan *plan, const struct cw_manifest *manifest);

/* For CPUs that a container has just been given. */
void cw_plan_note_choice(struct cw_plan *plan, const char *pod, const char *container,
			 const struct cw_cpuset *cpus);
