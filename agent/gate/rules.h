/*
 * Which containers the gate holds. The agent writes the rules beside the gate's program, and the
 * gate reads them for each container. docs/dev/formats.md describes the format.
 */
#pragma once

#include <jansson.h>

#include "cgroup/trees.h"
#include "kube/nri/nri.h"
#include "source/dra/claims.h"

#define CW_GATE_RULES_VERSION 1
/* The rules' file has the program's name with this suffix. */
#define CW_GATE_RULES_SUFFIX ".json"
#define CW_GATE_RULES_LIMIT (1024 * 1024)

/* A NULL string means that the flag was not given. */
struct cw_gate_rules {
	const char *agent; /* its state directory, which tells it from other agents */
	const char *node_name;
	const struct cw_trees *trees;
	const char *runtime_state_dir;
	const char *reserved_namespaces;
	const char *exclusive_namespaces;
	const char *exclusive_selector;
	const struct cw_claims *claims;
};

/* Returns NULL for want of memory, or if a text is not UTF-8. */
json_t *cw_gate_rules_encode(const struct cw_gate_rules *rules);

/* Whether a container that is being created must wait for the agent. In doubt, it need not. */
bool cw_gate_holds(const json_t *rules, const struct cw_nri_container *container);

/* Tells the pod's owner what a container waits for, and how to lift the gate. */
struct cw_error cw_gate_explain(const json_t *rules, const char *rules_path);
