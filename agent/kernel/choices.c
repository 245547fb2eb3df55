#include "kernel/choices.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/host.h"
#include "base/process.h"
#include "cgroup/cgroup.h"
#include "cgroup/mems.h"
#include "kernel/affinities.h"
#include "kernel/memory.h"
#include "kernel/threads.h"

/* A workload's memory counts as being on a node only if that node has this much, and this share. */
#define NOTABLE_BYTES (UINT64_C(32) << 20)
#define NOTABLE_PERCENT 75
#define MAX_POLICY_LOOKS 8

struct finder {
	struct cw_choices *choices;
	const struct cw_choice_search *search;
	struct cw_cpuset all;
	struct cw_cpuset inherited; /* from PID 1 */
	int looks;
	struct cw_choice above;
	/* The nodes that the agent itself has bound, which are not a choice. */
	struct cw_cpuset binding;
};

struct cw_cpuset cw_kernel_cpus_of_nodes(const struct cw_cpuset *nodes)
{
	struct cw_cpuset cpus = { 0 }, more;
	char path[64];

	cw_cpuset_foreach(node, nodes) {
		snprintf(path, sizeof(path), "/sys/devices/system/node/node%d/cpulist", node);
		if (cw_cgroup_read_cpus_at(AT_FDCWD, path, &more) == 0)
			cpus = cw_cpuset_or(&cpus, &more);
	}
	return cpus;
}

/*
 * Reads only the start of numa_maps, since the kernel walks the pages of each mapping that it
 * prints.
 */
struct cw_cpuset cw_process_memory_nodes(pid_t pid)
{
	struct cw_cpuset nodes = { 0 };
	char path[64], line[48], *list;

	snprintf(path, sizeof(path), "/proc/%d/numa_maps", pid);
	if (cw_cgroup_read_text_at(AT_FDCWD, path, line, sizeof(line)) < 0)
		return nodes;
	/* It begins as "55d0c8a00000 bind=static:1 file=/usr/bin/db". */
	line[strcspn(line, "/\n")] = '\0';
	list = strchr(line, ':');
	if (list && (strstr(line, " bind") || strstr(line, " prefer"))) {
		list[1 + strspn(list + 1, "0123456789,-")] = '\0';
		(void)cw_cpuset_parse(list + 1, &nodes);
	}
	return nodes;
}

/* The container or the unit that the cgroup belongs to, or else the cgroup itself. */
static const char *name_owner(const struct cw_choice_search *search, const char *cgroup,
			      struct cw_error *buffer)
{
	char *path = buffer->message;

	(void)cw_text_copy(path, sizeof(buffer->message), cgroup);
	do {
		const char *name = search->name ? search->name(path, search->context) : NULL;

		name = name ?: cw_unit_of_cgroup(path);
		if (name)
			return name;
	} while (cw_cgroup_path_ascend(path));
	cw_error_format(buffer, "cgroup %.500s", cgroup);
	return buffer->message;
}

static int add(const struct finder *finder, struct cw_choice choice, const struct cw_error *how)
{
	struct cw_error buffer;

	choice.who = name_owner(finder->search, choice.cgroup, &buffer);
	choice.how = how->message;
	return cw_choices_add(finder->choices, &choice);
}

static int find_cpuset(int dir_fd, const char *cgroup, void *context)
{
	const struct finder *finder = context;
	struct cw_choice choice = { CW_CHOICE_CPUSET, .cgroup = cgroup };
	struct cw_cpuset above = finder->all;
	struct cw_error how;
	struct stat status;

	if (cw_cgroup_read_cpus_at(dir_fd, "cpuset.cpus", &choice.cpus) < 0 ||
	    fstatat(dir_fd, "cpuset.cpus", &status, 0) < 0)
		return 0;
	if (finder->search->recall)
		finder->search->recall(cgroup, &choice.cpus, finder->search->context);
	if (cw_cpuset_is_empty(&choice.cpus))
		return 0;
	cw_choices_foreach(other, finder->choices)
		if (other->kind == CW_CHOICE_CPUSET && cw_choice_is_above(other, cgroup))
			above = cw_cpuset_and(&above, &other->cpus);
	if (cw_cpuset_is_subset(&above, &choice.cpus))
		return 0;
	choice.is_firm = status.st_uid == 0;
	cw_error_format(&how, "has the cpuset %.200s", CW_CPULIST(&choice.cpus));
	return add(finder, choice, &how);
}

static bool is_service(const char *cgroup)
{
	return strcmp(strrchr(cw_unit_of_cgroup(cgroup) ?: "", '.') ?: "", ".service") == 0;
}

static bool is_explained(const struct finder *finder, const struct cw_thread *thread)
{
	if (thread->tid != 1 && cw_thread_has_asked_for(thread, &finder->inherited))
		return true;
	for (size_t i = finder->choices->count; i-- > 0;) {
		const struct cw_choice *known = &finder->choices->each[i];

		if (known->is_firm && !cw_choice_is_of_memory(known) &&
		    cw_thread_has_asked_for(thread, &known->cpus) &&
		    strcmp(known->cgroup, thread->cgroup) == 0)
			return true;
	}
	return false;
}

/*
 * An affinity is firm if root set it up: the thread is root's, or has its service's own user. What
 * a user's session or a container image sets is not firm.
 */
static int find_affinity(const struct cw_thread *thread, void *context)
{
	const struct finder *finder = context;
	struct cw_choice choice = { CW_CHOICE_AFFINITY, thread->affinity,
				    .cgroup = thread->cgroup };
	struct cw_process_ids ids, first;
	struct cw_error how;
	char name[32];

	if (!cw_thread_is_narrowed(thread) || cw_affinity_is_the_kernels(thread) ||
	    thread->tid == finder->search->except || is_explained(finder, thread) ||
	    !cw_process_is_user_space(thread->tid) || cw_process_read_ids(thread->tid, &ids) < 0 ||
	    ids.pid == getpid())
		return 0;
	choice.is_firm = cw_host_shares_namespace(thread->tid, "pid") &&
			 (ids.uid == 0 || (is_service(thread->cgroup) &&
					   cw_process_read_ids(thread->first_tid, &first) == 0 &&
					   first.uid == ids.uid));
	choice.stops_start =
		choice.is_firm && thread->tid == thread->first_tid && is_service(thread->cgroup);
	cw_error_format(&how, "has bound %s %d (%s) to CPUs %.200s",
			ids.pid == thread->tid ? "process" : "thread", thread->tid,
			CW_PRINTABLE(cw_process_name(thread->tid, name, sizeof(name))),
			CW_CPULIST(&thread->affinity));
	return add(finder, choice, &how);
}

static bool should_enter(const char *cgroup, void *context)
{
	const struct cw_choice_search *search = ((struct finder *)context)->search;

	/*
	 * A user can create any number of cgroups under user@.service, and a user's choices cannot
	 * cause a request to be refused.
	 */
	return !cw_text_after(basename(cgroup), "user@") &&
	       search->should_enter(cgroup, search->context);
}

int cw_choices_find(struct cw_choices *choices, const struct cw_choice_search *search)
{
	struct finder finder = { choices, .search = search };
	const struct cw_thread_visitor visitor = { find_cpuset,
						   search->with_threads ? find_affinity : NULL,
						   should_enter, .context = &finder };
	int r = cw_effective_cpus(search->hierarchy, "/", &finder.all);

	finder.inherited = cw_affinity_of_init(search->hierarchy);
	return r ?: cw_threads_walk(search->hierarchy, "/", &visitor);
}

/* Returns 1 to end the walk, since one sibling is enough. */
static int add_sibling(const struct cw_thread *thread, void *context)
{
	const struct finder *finder = context;
	struct cw_choice choice = finder->above;
	struct cw_error how;

	choice.cgroup = thread->cgroup;
	cw_error_format(&how, "is in cgroup %.300s, which allows only CPUs %.200s",
			finder->above.cgroup, CW_CPULIST(&choice.cpus));
	return add(finder, choice, &how) ?: 1;
}

int cw_choices_find_siblings(struct cw_choices *choices, const struct cw_choice_search *search,
			     const char *cgroup)
{
	struct finder finder = { choices, .search = search };
	const struct cw_thread_visitor visitor = { .found = add_sibling,
						   .should_enter = should_enter,
						   .context = &finder };

	for (size_t i = 0, count = choices->count; i < count; i++) {
		finder.above = choices->each[i];
		if (finder.above.kind == CW_CHOICE_CPUSET &&
		    cw_choice_is_above(&finder.above, cgroup) &&
		    cw_threads_walk(search->hierarchy, finder.above.cgroup, &visitor) == -ENOMEM)
			return -ENOMEM;
	}
	return 0;
}

static int add_memory(const struct finder *finder, enum cw_choice_kind kind, const char *cgroup,
		      const struct cw_cpuset *nodes)
{
	struct cw_error how;

	cw_error_format(&how, "has %s NUMA node %.200s",
			kind == CW_CHOICE_PAGES ? "most of its memory on" : "its memory bound to",
			CW_CPULIST(nodes));
	return add(
		finder,
		(struct cw_choice){ kind, cw_kernel_cpus_of_nodes(nodes), true, .cgroup = cgroup },
		&how);
}

static int find_mems(int dir_fd, const char *cgroup, void *context)
{
	struct finder *finder = context;
	bool is_v2 = cw_hierarchy_is_v2(finder->search->hierarchy);
	struct cw_cpuset nodes;

	if (cw_cpuset_is_empty(&finder->binding))
		finder->binding = cw_mems_read_binding(dir_fd);
	if (cw_cgroup_read_cpus_at(dir_fd, is_v2 ? "cpuset.mems.effective" : "cpuset.mems",
				   &nodes) < 0 ||
	    cw_cpuset_equal(&nodes, &finder->binding) || cw_cpuset_is_subset(&finder->all, &nodes))
		return 0;
	return add_memory(finder, CW_CHOICE_MEMORY_POLICY, cgroup, &nodes);
}

static int find_policy(const struct cw_thread *thread, void *context)
{
	struct finder *finder = context;
	struct cw_cpuset nodes;

	if (finder->looks++ >= MAX_POLICY_LOOKS)
		return 0;
	nodes = cw_process_memory_nodes(thread->tid);
	return add_memory(finder, CW_CHOICE_MEMORY_POLICY, thread->cgroup, &nodes);
}

static int find_pages(const struct finder *finder, const char *cgroup)
{
	struct cw_cpuset nodes = { 0 };
	uint64_t sum = 0, most = 0;
	struct cw_memory_map map;

	(void)cw_cgroup_memory_charged(finder->search->hierarchy, cgroup, &map);
	for (int node = 0; node < CW_MAX_NODES; node++) {
		uint64_t bytes = map.on[node].bytes[CW_PAGES_ORDINARY];

		sum += bytes;
		if (bytes > most)
			nodes = cw_cpuset_of_word(CW_NODE_BIT(node));
		most = MAX(most, bytes);
	}
	if (most < NOTABLE_BYTES || most < sum / 100 * NOTABLE_PERCENT)
		return 0;
	return add_memory(finder, CW_CHOICE_PAGES, cgroup, &nodes);
}

int cw_choices_find_memory(struct cw_choices *choices, const struct cw_choice_search *search,
			   const char *cgroup)
{
	struct finder finder = { choices, .search = search };
	const struct cw_thread_visitor visitor = { find_mems, find_policy, .context = &finder };
	int r;

	if (cw_cgroup_read_cpus_at(AT_FDCWD, CW_NODES_WITH_MEMORY_FILE, &finder.all) < 0 ||
	    cw_cpuset_count(&finder.all) < 2)
		return 0;
	r = cw_threads_walk(search->hierarchy, cgroup, &visitor);
	return cw_cgroup_is_gone(r) ? 0 : r ?: find_pages(&finder, cgroup);
}

int cw_choices_add_unit(struct cw_choices *choices, const char *name, const char *cgroup,
			const struct cw_unit_cpus *settings)
{
	const struct cw_command *command = &settings->command;
	const struct {
		enum cw_choice_kind kind;
		bool names_nodes;
		const char *verb, *words;
		const struct cw_cpuset *list;
	} rows[] = {
		{ CW_CHOICE_CPUSET, false, "has", " AllowedCPUs=", &settings->allowed },
		{ CW_CHOICE_SETTING, false, "has", " CPUAffinity=", &settings->affinity },
		{ CW_CHOICE_LAUNCHER, false, "runs ", " for CPUs ", &command->cpus },
		{ CW_CHOICE_LAUNCHER, true, "runs ", " for NUMA node ", &command->cpu_nodes },
		{ CW_CHOICE_MEMORY_POLICY, true, "has", " its memory bound to NUMA node ",
		  &command->memory_nodes },
		{ CW_CHOICE_MEMORY_POLICY, true, "has", " its memory bound to NUMA node ",
		  cw_cpuset_is_empty(&settings->memory_nodes) ? &settings->allowed_nodes
							      : &settings->memory_nodes },
	};
	int r = 0;

	for (size_t i = 0; r == 0 && i < CW_ARRAY_SIZE(rows); i++) {
		bool is_launcher = rows[i].kind == CW_CHOICE_LAUNCHER;
		struct cw_error how;
		const struct cw_choice choice = {
			rows[i].kind,
			rows[i].names_nodes ? cw_kernel_cpus_of_nodes(rows[i].list) : *rows[i].list,
			.is_firm = true,
			.stops_start = is_launcher || rows[i].kind == CW_CHOICE_SETTING,
			.needs_all = rows[i].list == &command->cpus && command->needs_all_cpus,
			.cgroup = cgroup,
			.who = name,
			.how = how.message,
		};

		cw_error_format(&how, "%s%s%s%.200s", rows[i].verb,
				is_launcher ? command->launcher ?: "" : "", rows[i].words,
				CW_CPULIST(rows[i].list));
		/* A pinned service's drop-in asks for every CPU that there could be. */
		if (cw_cpuset_count(&choice.cpus) < CW_MAX_CPUS)
			r = cw_choices_add(choices, &choice);
	}
	return r;
}
