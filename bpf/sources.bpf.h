/*
 * Sums lost time by source: who caused it, and in which kernel function. There is no threshold, so
 * many short disturbances weigh as much as one long one.
 */
#pragma once

#include "shared.bpf.h"

/* Who caused a loss. { 0 } stands for the kernel itself. */
struct author {
	__u64 cgroups; /* its css_set, which may have been freed since */
	__u64 cgroup_key;
	__u64 function;
	union {
		char command[CW_ABI_COMMAND_SIZE];
		__u64 command_words[2];
	};
};

/* The time that an author has cost a container. */
struct harm {
	__u64 victim_id;
	__u64 lost_ns;
	__u64 delayed_ns;
	enum cw_loss loss;
	enum cw_reason reason;
	bool is_sharers;
};

/* Sharers have a map of their own, so that they cannot crowd the owners out. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, struct cw_source_key);
	__type(value, struct cw_source_entry);
} owner_sources SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, CW_MAX_CONTAINERS);
	__type(key, struct cw_source_key);
	__type(value, struct cw_source_entry);
} sharer_sources SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, __u64);
	__type(value, struct cw_ancestry);
} ancestries SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cw_symbol);
} symbols SEC(".maps");

__u64 sources_dropped;

/* Zeroed initial values, which are too large for the BPF stack. */
static const struct cw_source_entry no_entry;
static const struct cw_ancestry no_ancestry;

static __always_inline __u64 later(__u64 a, __u64 b)
{
	return a > b ? a : b;
}

static __always_inline __u64 least(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

/*
 * On a v1 host, a process's unit is in the v2 hierarchy and its container is in the v1 cpuset
 * hierarchy, so the key combines both ids.
 */
static __always_inline __u64 cgroup_key(__u64 v2_id, __u64 v1_id)
{
	return v2_id ^ v1_id << 32;
}

static __always_inline const __u64 *command_words(struct task_struct *task)
{
	return (const __u64 *)task->comm;
}

static __always_inline void name_author(struct author *author, struct task_struct *task)
{
	struct css_set *cgroups = task->cgroups;

	*author = (struct author){ 0 };
	if (!task->pid)
		return;
	author->command_words[0] = command_words(task)[0];
	author->command_words[1] = command_words(task)[1];
	if (task->flags & PF_KTHREAD)
		return;
	author->cgroups = (__u64)cgroups;
	author->cgroup_key = cgroup_key(cgroups->dfl_cgrp->kn->id,
					hierarchy_id ? cgroup_in(cgroups)->kn->id : 0);
}

static __always_inline void take_stack(void *context, struct cw_stack *stack)
{
	bpf_get_stack(context, stack, sizeof(*stack), 0);
}

/* A short job's cgroup is gone before the agent looks, so its names are copied now. */
static __always_inline void note_ancestry(const struct author *author)
{
	struct css_set *cgroups = (void *)author->cgroups;
	__u64 key = author->cgroup_key;
	struct cgroup *named, *cpuset;
	struct cw_ancestry *ancestry;

	if (!key || bpf_map_lookup_elem(&ancestries, &key))
		return;
	named = BPF_CORE_READ(cgroups, dfl_cgrp);
	cpuset = hierarchy_id ? BPF_CORE_READ(cgroups, subsys[0], cgroup) : named;
	if (key != cgroup_key(BPF_CORE_READ(named, kn, id),
			      hierarchy_id ? BPF_CORE_READ(cpuset, kn, id) : 0) ||
	    bpf_map_update_elem(&ancestries, &key, &no_ancestry, BPF_NOEXIST) != 0)
		return;
	ancestry = bpf_map_lookup_elem(&ancestries, &key);
	if (!ancestry)
		return;
	if (!BPF_CORE_READ(named, level))
		named = cpuset;
	ancestry->level = BPF_CORE_READ(named, level);
	/* Above the root each read fails, and gives 0. */
	for (int i = 0; i < CW_ANCESTORS; i++) {
		ancestry->ids[i] = BPF_CORE_READ(cpuset, kn, id);
		bpf_probe_read_kernel_str(ancestry->names[i], sizeof(ancestry->names[i]),
					  BPF_CORE_READ(named, kn, name));
		cpuset = BPF_CORE_READ(cpuset, self.parent, cgroup);
		named = BPF_CORE_READ(named, self.parent, cgroup);
	}
}

/* A global function, so that the verifier checks it only once per program. `stack` may be NULL. */
__noinline int cw_blame(const struct harm *harm, const struct author *author,
			const struct cw_stack *stack)
{
	struct cw_source_entry *entry;
	struct cw_source_key key;
	void *sources;

	if (!harm || !author)
		return 0;
	/*
	 * A sharer has many neighbours with many threads each, so sum by cgroup and not by command.
	 */
	key = (struct cw_source_key){
		.victim_id = harm->victim_id,
		.cgroup_key = author->cgroup_key,
		.function = author->function,
		.command_key = harm->is_sharers && author->cgroup_key
				       ? 0
				       : author->command_words[0] ^ author->command_words[1] * 31,
		.loss = harm->loss,
		.reason = harm->reason,
	};
	sources = harm->is_sharers ? (void *)&sharer_sources : (void *)&owner_sources;
	entry = bpf_map_lookup_elem(sources, &key);
	if (!entry) {
		note_ancestry(author);
		bpf_map_update_elem(sources, &key, &no_entry, BPF_NOEXIST);
		entry = bpf_map_lookup_elem(sources, &key);
	}
	if (!entry) {
		__sync_fetch_and_add(&sources_dropped, 1);
		return 0;
	}
	if (harm->lost_ns) {
		__sync_fetch_and_add(&entry->count, 1);
		__sync_fetch_and_add(&entry->lost_ns, harm->lost_ns);
	}
	if (harm->delayed_ns)
		__sync_fetch_and_add(&entry->delayed_ns, harm->delayed_ns);
	if (harm->lost_ns < entry->longest_ns)
		return 0;
	entry->longest_ns = harm->lost_ns;
	__builtin_memcpy(entry->command, author->command, sizeof(entry->command));
	if (stack)
		entry->stack = *stack;
	return 0;
}

/* The agent runs this to look an address up, and so keeps no table of the kernel's symbols. */
SEC("raw_tp")
int cw_name_symbol(struct bpf_raw_tracepoint_args *context)
{
	static const char format[] = "%ps";
	__u64 address = context->args[0];
	struct cw_symbol *symbol = bpf_map_lookup_elem(&symbols, &(__u32){ 0 });

	return symbol && bpf_snprintf(symbol->name, sizeof(symbol->name), format, &address,
				      sizeof(address)) > 0;
}
