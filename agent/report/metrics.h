/* The metrics, in Prometheus's text format. */
#pragma once

#include <event2/buffer.h>

#include "model/shield.h"
#include "model/snapshot.h"
#include "model/subject.h"
#include "policy/topology.h"

struct cw_metrics_input {
	const struct cw_snapshot *snapshot;
	const struct cw_subjects *subjects; /* with their conditions; may be NULL */
	const struct cw_topology *topology;
	struct cw_bpf_counters bpf;
	struct cw_shield_status shields;
	struct cw_sharers_totals sharers;
	uint64_t intrusions_dropped;
	uint64_t authors_dropped;
	uint64_t history_dropped;
	uint64_t checkpoint_errors;
	uint64_t api_events_dropped;
	bool nri_connected;
	bool nri_needed;
	bool gate_enabled;
	bool gate_in_force;
	bool has_fallen_back;
	bool dra_registered;
	bool api_connected;
	bool systemd_connected;
};

void cw_metrics_render(struct evbuffer *out, const struct cw_metrics_input *input);
