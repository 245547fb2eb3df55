/*
 * Keeps the gate installed and its rules current, or removes it, and knows whether it is in force.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "gate/install.h"
#include "settings/node_settings.h"

struct cw_cluster;

struct cw_gate_keeper {
	bool has_rules;
	bool has_program;    /* this agent has brought it up to date */
	uint64_t connection; /* the NRI connection for which `pid` was looked up */
	pid_t pid;           /* 0 if it was not found */
	bool has_told_of_end;
	uint64_t kept_ns;
	struct cw_error failure; /* of the last attempt to install or to lift it; else empty */
};

struct cw_gate_site cw_gate_site_of(const struct cw_node_settings *settings);

/* Whether containers are to wait for this agent. */
bool cw_cluster_wants_gate(const struct cw_cluster *cluster);

/* For when the rules may have changed. */
void cw_cluster_keep_gate(struct cw_cluster *cluster);
/* For each tick. */
void cw_cluster_check_gate(struct cw_cluster *cluster);

/* Why a gate that is wanted would hold nothing now. It is empty if the gate is in force. */
struct cw_error cw_cluster_gate_problem(const struct cw_cluster *cluster);
bool cw_cluster_gate_is_in_force(const struct cw_cluster *cluster);
