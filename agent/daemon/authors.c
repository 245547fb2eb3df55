#include "daemon/authors.h"

#include <string.h>

#include "base/cgroup_path.h"
#include "base/json.h"
#include "cgroup/unit.h"

#define STACK_SHOWN 8

void cw_authors_clear(struct cw_authors *authors)
{
	for (size_t i = 0; i < CW_DEPARTED; i++)
		json_decref(CW_TAKE_PTR(authors->departed[i].name));
	cw_free(&authors->symbols);
}

static json_t *name_container(const struct cw_authors *authors, uint64_t cgroup_id)
{
	const struct cw_allocation *container = cw_allocator_find(authors->allocator, cgroup_id);

	if (container)
		return cw_json_from_text(CW_FULL_NAME(&container->info.identity));
	for (size_t i = 0; i < CW_DEPARTED; i++)
		if (authors->departed[i].cgroup_id == cgroup_id)
			return json_incref(authors->departed[i].name);
	return NULL;
}

void cw_authors_note_stop(struct cw_authors *authors, uint64_t cgroup_id)
{
	json_t *name = name_container(authors, cgroup_id);
	size_t slot = authors->departures % CW_DEPARTED;

	if (!name)
		return;
	authors->departures++;
	authors->departed[slot].cgroup_id = cgroup_id;
	json_decref(CW_TAKE(authors->departed[slot].name, name));
}

/* The engine's container or the unit that has this cgroup, or else the cgroup itself. */
static json_t *name_cgroup(const struct cw_pins *pins, const char *cgroup)
{
	char path[CW_CGROUP_PATH_SIZE];

	if (strlen(cgroup) <= 1)
		return NULL;
	(void)cw_text_copy(path, sizeof(path), cgroup);
	do {
		const char *name = pins ? cw_pins_name_container(pins, path) : NULL;

		name = name ?: cw_unit_of_cgroup(path);
		if (name && (strcmp(path, cgroup) == 0 || !strstr(name, ".slice")))
			return cw_json_from_text(name);
	} while (cw_cgroup_path_ascend(path));
	return cw_json_from_text(cgroup);
}

static uint64_t name_workload(const struct cw_authors *authors, uint64_t cgroup_key, json_t **name)
{
	char path[CW_CGROUP_PATH_SIZE];
	struct cw_ancestry ancestry;

	if (!cgroup_key ||
	    !cw_ancestry_of(cw_bpf_object(authors->bpf), cgroup_key, &ancestry, path))
		return 0;
	for (int i = 0; i < CW_ANCESTORS && ancestry.ids[i]; i++) {
		*name = name_container(authors, ancestry.ids[i]);
		if (*name)
			return ancestry.ids[i];
	}
	*name = name_cgroup(*authors->pins, path);
	return 0;
}

static bool is_tracing(const char *function)
{
	return !*function || cw_text_after(function, "bpf_") || cw_text_after(function, "__bpf_") ||
	       cw_text_after(function, "__traceiter_") || cw_text_after(function, "trace_");
}

static json_t *name_stack(const struct cw_authors *authors, const struct cw_stack *stack)
{
	json_t *names = NULL;

	for (int i = 0;
	     i < CW_STACK_DEPTH && stack->frames[i] && json_array_size(names) < STACK_SHOWN; i++) {
		const struct cw_symbol symbol = cw_symbol_of(cw_bpf_object(authors->bpf),
							     authors->symbols, stack->frames[i]);

		if (is_tracing(symbol.name))
			continue;
		names = names ?: json_array();
		(void)json_array_append_new(names, cw_json_from_text(symbol.name));
	}
	return names;
}

uint64_t cw_authors_name(const struct cw_authors *authors, const struct cw_source_key *key,
			 const struct cw_source_entry *entry, struct cw_source *source)
{
	*source = (struct cw_source){
		.loss = key->loss,
		.reason = key->reason,
		.function =
			cw_symbol_of(cw_bpf_object(authors->bpf), authors->symbols, key->function),
		.count = (double)entry->count,
		.lost_ns = entry->lost_ns,
		.delayed_ns = entry->delayed_ns,
		.stack = name_stack(authors, &entry->stack),
	};
	memcpy(source->command, entry->command, sizeof(entry->command) - 1);
	if (key->loss == CW_LOSS_IPIS && !cw_probes_see_senders(cw_bpf_probes(authors->bpf)))
		source->reason = CW_REASON_NO_SENDER;
	return name_workload(authors, key->cgroup_key, &source->workload);
}

void cw_mark_unmeasured(const struct cw_bpf *bpf, bool is_unknown[CW_LOSS_COUNT])
{
	const struct cw_probes *probes = cw_bpf_probes(bpf);

	for (enum cw_loss loss = 0; loss < CW_LOSS_COUNT; loss++)
		is_unknown[loss] = probes && !cw_probes_see(probes, loss);
	is_unknown[CW_LOSS_OWN_THREADS] = is_unknown[CW_LOSS_REAL_TIME_LIMIT] =
		is_unknown[CW_LOSS_QUOTA] = is_unknown[CW_LOSS_DISK] =
			!cw_bpf_meters(bpf)->sees_waits;
}
