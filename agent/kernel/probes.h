/*
 * The tracepoints and perf events that only some kernels have. Without one, its loss is not
 * measured.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "kernel/meters.h"

struct bpf_object;
struct cw_probes;

/* Attaches the programs of `object` that libbpf does not. Returns 0 or -errno. */
int cw_probes_attach(struct bpf_object *object, int cpu_count, struct cw_probes **probes);
void cw_probes_free(struct cw_probes **probes);

/* Times page faults on the CPUs that have an owner, and on no others. */
void cw_probes_follow_owners(struct cw_probes *probes, const struct cw_meters *meters);

bool cw_probes_see(const struct cw_probes *probes, enum cw_loss loss);
bool cw_probes_see_senders(const struct cw_probes *probes);

/* How many SMIs the firmware has taken since the last call, or -1 if this CPU cannot count them. */
int64_t cw_probes_take_smis(struct cw_probes *probes);
