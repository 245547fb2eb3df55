#include "support/dialogue_request.h"

#include <string.h>

#include "base/quantity.h"

uint64_t id_of(struct run *run, const char *name)
{
	uint64_t id = 1;

	while (id < MAX_NAMES - 1 && run->names[id][0] && strcmp(run->names[id], name) != 0)
		id++;
	assert_true(cw_text_copy(run->names[id], CW_NAME_SIZE, name));
	return id;
}

static struct cw_identity identity_of(char *word)
{
	struct cw_identity identity = { 0 };

	word = strsep(&word, "'");
	assert_true(cw_text_copy(identity.pod_uid, CW_NAME_SIZE, strsep(&word, "/")));
	assert_true(cw_text_copy(identity.name, CW_NAME_SIZE, word ?: "main"));
	return identity;
}

static struct cw_container_spec *add_to_pod(struct run *run, const char *name, const char *amount)
{
	struct cw_container_spec *spec = &run->containers[run->pod.container_count++];

	*spec = (struct cw_container_spec){ .name = name };
	if (cw_text_after(name, "init"))
		spec->kind = CW_CONTAINER_INIT;
	assert_int_equal(cw_quantity_parse_milli(amount, &spec->cpu_milli), 0);
	return spec;
}

static void set_flag(struct cw_container_info *info, struct cw_runtime_signs *signs,
		     const char *word)
{
	const struct {
		const char *word;
		bool *field;
	} flags[] = {
		{ "peers", &info->has_peers },
		{ "ineligible", &info->ineligible },
		{ "system", &info->may_use_reserved },
		{ "pause", &signs->is_pause },
		{ "privileged", &info->may_move_tasks },
		{ "unidentified", &info->unidentified },
		{ "new", &info->is_new },
		{ "starting", &info->is_starting },
		{ "in-pod", &info->in_pod_cgroup },
		{ "sandboxed", &signs->is_sandboxed },
		{ "monitor", &signs->is_monitor },
		{ "platform", &signs->is_platform },
		{ "foreign", &signs->has_foreign_cpuset },
		{ "unlisted", &info->may_not_tune },
		{ "told", &info->manager_is_told },
		{ "vm", &info->is_vm },
		{ "manager-binds", &info->manager_binds_memory },
		{ "force", &info->demand.is_forced },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(flags); i++) {
		if (strcmp(flags[i].word, word) == 0) {
			*flags[i].field = true;
			return;
		}
	}
	fail_msg("unknown flag %s", word);
}

static bool read_tunable(struct run *run, const char *key, const char *value)
{
	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		if (strcmp(key, cw_tunables[tunable].name) != 0)
			continue;
		if (cw_tuning_set(&run->info.demand.tuning, tunable, "", value ?: "enable",
				  &(struct cw_error){ "" }) < 0)
			run->info.demand.tuning.values[tunable] = CW_TUNING_MALFORMED;
		return true;
	}
	return false;
}

static void read_detail(struct run *run, char *value)
{
	const char *key = strsep(&value, "=");

	if (read_tunable(run, key, value))
		return;
	if (strcmp(key, "late") == 0) {
		run->request.is_late = true;
	} else if (strcmp(key, "done") == 0) {
		run->request.is_done = true;
	} else if (strcmp(key, "crio") == 0) {
		run->is_crios = true;
	} else if (strcmp(key, "running") == 0) {
		run->items[run->batch.count].has_cgroup = true;
	} else if (strcmp(key, "busy") == 0) {
		run->request.has_tasks = run->items[run->batch.count].has_tasks = true;
	} else if (strcmp(key, "raced") == 0) {
		run->request.running_since_ns = 1;
	} else if (strcmp(key, "waits") == 0) {
		run->items[run->batch.count].may_wait = true;
	} else if (!value) {
		set_flag(&run->info, &run->signs, key);
	} else if (strcmp(key, "created") == 0) {
		run->info.created = strtol(value, NULL, 10);
	} else if (strcmp(key, "memory") == 0) {
		run->info.memory.bytes[CW_PAGES_ORDINARY] = strtoull(value, NULL, 10) << 30;
	} else if (strcmp(key, "in") == 0) {
		run->info.runs_on_host = cw_text_copy(run->info.cgroup, CW_CGROUP_PATH_SIZE, value);
	} else if (strcmp(key, "on") == 0) {
		run->request.found_cpus = scenario_cpus(value);
	} else if (strcmp(key, "had") == 0) {
		run->items[run->batch.count].former_cpus = scenario_cpus(value);
	} else if (strcmp(key, "was") == 0) {
		run->ids[run->batch.count] = id_of(run, value);
		run->former_names[run->batch.count] = identity_of(value);
		run->items[run->batch.count].former_name = &run->former_names[run->batch.count];
	} else if (strcmp(key, "given") == 0) {
		run->signs.cpus = scenario_cpus(value);
	} else if (strcmp(key, "cpuset") == 0) {
		run->info.demand.cpuset = scenario_cpus(value);
	} else if (strcmp(key, "claim") == 0) {
		int node = (int)strtol(value, &value, 10), count = (int)strtol(value + 1, NULL, 10);

		run->info.demand.per_node.on[node] = count;
		run->info.demand.per_node.total += count;
	} else if (strcmp(key, "device") == 0) {
		cw_demand_add_device(&run->info.demand, scenario_cpus(value).words[0]);
	} else {
		assert_int_equal(key[0], '+');
		add_to_pod(run, key + 1, value);
		run->info.has_peers = true;
		run->request.pod = &run->pod;
	}
}

static void read_container(struct run *run, char *rest)
{
	struct cw_container_info *info = &run->info;
	char *amount = strsep(&rest, " "), *name = strsep(&amount, "=");
	const struct cw_container_spec *spec;

	if (cw_request_has_cgroup(&run->request))
		run->request.cgroup_id = id_of(run, name);
	*info = (struct cw_container_info){ .identity = identity_of(name) };
	info->qos = cw_text_after(name, "burstable")    ? CW_QOS_BURSTABLE
		    : cw_text_after(name, "besteffort") ? CW_QOS_BEST_EFFORT
							: CW_QOS_GUARANTEED;
	run->pod = (struct cw_pod_spec){ .uid = info->identity.pod_uid,
					 .qos = info->qos,
					 .containers = run->containers };
	spec = add_to_pod(run, info->identity.name, amount ?: "0");
	info->kind = spec->kind;
	info->demand.cpu_milli = spec->cpu_milli;
	run->request.container = info;
	run->signs = (struct cw_runtime_signs){ 0 };
	while (rest)
		read_detail(run, strsep(&rest, " "));
	if (CW_TAKE(run->is_crios, false))
		memcpy(info->managers_tuning.values, info->demand.tuning.values,
		       sizeof(info->managers_tuning.values));
	info->managers_tuning.values[CW_TUNABLE_IDLE_SIBLINGS] = CW_TUNING_DEFAULT;
	cw_runtime_conclude(&run->signs, run->role, &cw_allocator_pools(run->allocator)->reserved,
			    info);
}

static void read_item(struct run *run, char *rest)
{
	static const char *const actions[] = { "admit", "resume", "resize", "hold", "release" };
	size_t index = run->batch.count;
	struct cw_batch_item *item = &run->items[index];
	const char *action = strsep(&rest, " ");
	CW_AUTO_FREE char *name = strndup(rest, strcspn(rest, "= "));

	*item = (struct cw_batch_item){ .container = &run->infos[index], .warnings = run->said };
	while (item->action < CW_ACTION_RELEASE && strcmp(actions[item->action], action) != 0)
		item->action++;
	assert_string_equal(actions[item->action], action);
	run->ids[index] = id_of(run, name);
	read_container(run, rest);
	run->infos[run->batch.count++] = run->info;
}

static void read_batch(struct run *run, char *rest)
{
	run->batch = (struct cw_batch){ .items = run->items };
	run->failing = "";
	if (cw_text_after(rest, "trial "))
		run->batch.is_trial = strsep(&rest, " ");
	if (cw_text_after(rest, "failing="))
		run->failing = strsep(&rest, " ") + strlen("failing=");
	while (rest) {
		char *item = strsep(&rest, ";");

		read_item(run, item + strspn(item, " "));
	}
	run->request = (struct cw_request){ CW_REQUEST_BATCH, .batch = &run->batch };
}

static void read_claimant(struct run *run, char *rest)
{
	if (!rest)
		return;
	read_container(run, rest);
	run->request = (struct cw_request){ CW_REQUEST_SYNCED, .claimants = &run->info,
					    .claimant_count = 1 };
}

static void read_cgroup(struct run *run, char *rest)
{
	run->request.cgroup_id = rest ? id_of(run, rest) : 0;
}

static void read_pod(struct run *run, char *rest)
{
	run->request.pod_uid = strsep(&rest, " ");
}

static void read_decisions(struct run *run, char *rest)
{
	run->kubelet = (struct cw_kubelet_decisions){
		.shared = scenario_cpus(strsep(&rest, " ")),
		.assignments = run->kubelet_assignments,
		.stamp.inode = run->kubelet.stamp.inode + 1,
	};
	while (rest) {
		struct cw_assignment *each = &run->kubelet_assignments[run->kubelet.count++];
		struct cw_identity identity = identity_of(strsep(&rest, "="));

		memcpy(each->pod_uid, identity.pod_uid, CW_NAME_SIZE);
		memcpy(each->container, identity.name, CW_NAME_SIZE);
		each->cpus = scenario_cpus(strsep(&rest, " "));
	}
	run->request.decisions = &run->kubelet;
}

static void read_online(struct run *run, char *rest)
{
	run->topology.online = scenario_cpus(rest);
	run->request.online = &run->topology.online;
}

static void read_topology(struct run *run, char *rest)
{
	read_online(run, rest);
	run->request.topology = &run->topology;
}

static void read_reservation(struct run *run, char *rest)
{
	run->config = *cw_ledger_config(run->ledger);
	run->config.reserved_cpus = scenario_cpus(rest);
	run->request.config = &run->config;
}

void read_request(struct run *run, const char *action)
{
	static const struct {
		const char *word;
		enum cw_request_type type;
		void (*read)(struct run *run, char *rest);
	} verbs[] = {
		{ "admit", CW_REQUEST_ADMIT, read_container },
		{ "start", CW_REQUEST_START, read_container },
		{ "arrive", CW_REQUEST_ARRIVE, read_container },
		{ "resize", CW_REQUEST_RESIZE, read_container },
		{ "batch", CW_REQUEST_BATCH, read_batch },
		{ "stop", CW_REQUEST_STOP, read_cgroup },
		{ "found", CW_REQUEST_POD_FOUND, read_pod },
		{ "init-done", CW_REQUEST_INIT_DONE, read_pod },
		{ "ended", CW_REQUEST_POD_ENDED, read_pod },
		{ "follow", CW_REQUEST_FOLLOW, read_decisions },
		{ "online", CW_REQUEST_HOTPLUG, read_topology },
		{ "unreadable", CW_REQUEST_HOTPLUG, read_online },
		{ "reserve", CW_REQUEST_CONFIGURE, read_reservation },
		{ "synced", CW_REQUEST_SYNCED, read_claimant },
		{ "retry", CW_REQUEST_RETRY, read_cgroup },
	};
	char *rest = run->words;

	assert_true(cw_text_copy(run->words, sizeof(run->words), action));
	action = strsep(&rest, " ");
	for (size_t i = 0; i < CW_ARRAY_SIZE(verbs); i++) {
		if (strcmp(verbs[i].word, action) != 0)
			continue;
		run->request = (struct cw_request){ .type = verbs[i].type };
		if (verbs[i].read)
			verbs[i].read(run, rest);
		return;
	}
	fail_msg("unknown request %s", action);
}
