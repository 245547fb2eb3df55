#include "kernel/sources.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"

#define BATCH 64
/* A module may be unloaded, and another may take its addresses. */
#define SYMBOL_AGE_NS (30 * CW_SECOND)

void cw_sources_drain(struct bpf_object *object, bool of_sharers, cw_source_handler *take,
		      void *context)
{
	int fd = bpf_object__find_map_fd_by_name(object,
						 of_sharers ? "sharer_sources" : "owner_sources");
	struct cw_source_entry entries[BATCH];
	struct cw_source_key keys[BATCH];
	__u32 bucket = 0;

	/* The last batch comes with ENOENT. */
	for (int r = 0; r == 0;) {
		__u32 count = BATCH;

		r = bpf_map_lookup_and_delete_batch(fd, &bucket, &bucket, keys, entries, &count,
						    NULL);
		for (__u32 i = 0; (r == 0 || r == -ENOENT) && i < count; i++)
			take(&keys[i], &entries[i], context);
	}
}

static struct cw_symbol look_up(struct bpf_object *object, uint64_t function)
{
	static const char *const softirqs[CW_SOFTIRQS] = { "HI",      "TIMER", "NET_TX",
							   "NET_RX",  "BLOCK", "IRQ_POLL",
							   "TASKLET", "SCHED", "HRTIMER",
							   "RCU" };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &function, .ctx_size_in = sizeof(function));
	struct cw_symbol symbol = { "" };

	if (function && function <= CW_SOFTIRQS)
		snprintf(symbol.name, sizeof(symbol.name), "%s_SOFTIRQ", softirqs[function - 1]);
	else if (function &&
		 bpf_prog_test_run_opts(bpf_program__fd(bpf_object__find_program_by_name(
						object, "cw_name_symbol")),
					&run) == 0 &&
		 run.retval)
		(void)bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, "symbols"),
					  &(__u32){ 0 }, &symbol);
	/* For an unknown symbol the kernel prints the raw address, which must not leak. */
	return cw_text_after(symbol.name, "0x") ? (struct cw_symbol){ "" } : symbol;
}

struct cw_symbol cw_symbol_of(struct bpf_object *object, struct cw_symbols *known,
			      uint64_t function)
{
	__typeof__(&known->slots[0]) slot =
		&known->slots[function * 0x9e3779b97f4a7c15 >> (64 - CW_SYMBOL_BITS)];

	if (cw_now() - known->emptied_ns >= SYMBOL_AGE_NS) {
		memset(known, 0, sizeof(*known));
		known->emptied_ns = cw_now();
	}
	if (CW_TAKE(slot->address, function) != function)
		slot->symbol = look_up(object, function);
	return slot->symbol;
}

bool cw_ancestry_of(struct bpf_object *object, uint64_t cgroup_key, struct cw_ancestry *ancestry,
		    char path[CW_CGROUP_PATH_SIZE])
{
	char *end = path;

	_Static_assert(sizeof(ancestry->names) < CW_CGROUP_PATH_SIZE, "any path must fit");
	*path = '\0';
	if (bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object, "ancestries"), &cgroup_key,
				ancestry) < 0)
		return false;
	if (!ancestry->level)
		(void)cw_text_copy(path, CW_CGROUP_PATH_SIZE, "/");
	for (__u64 i = ancestry->level; i && i <= CW_ANCESTORS; i--)
		end += sprintf(end, "/%.*s", (int)sizeof(ancestry->names[0]) - 1,
			       ancestry->names[i - 1]);
	return true;
}
