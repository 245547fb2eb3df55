/*
 * The runtime is never asked to move other containers: the enforcer has moved them, faster, by the
 * time that we answer. The runtime's stored copy of a cpuset matters only when it updates that
 * container, and then we are asked again.
 */
#include "source/nri_plugin.h"

#include <string.h>

#include "base/clock.h"
#include "cgroup/cgroup.h"
#include "kernel/device.h"
#include "kube/nri/nri.h"
#include "source/bundle.h"
#include "source/pod_facts.h"
#include "source/runtime.h"

struct cw_nri_plugin {
	struct cw_nri_plugin_config config;
	struct cw_nri *nri;
	uint64_t connections;
};

static bool may_place(const struct cw_nri_plugin *plugin)
{
	return plugin->config.may_place(plugin->config.context);
}

static bool must_refuse(const struct cw_nri_plugin *plugin, const struct cw_answer *answer)
{
	return plugin->config.refuse_unplaceable || answer->has_claim;
}

static const char *label_of(const void *pod, const char *key)
{
	return cw_nri_pod_label(pod, key);
}

static const char *annotation_of(const void *pod, const char *key)
{
	return cw_nri_pod_annotation(pod, key);
}

static struct cw_tuning tuning_of(const struct cw_nri_container *container)
{
	return cw_tuning_of_annotations(annotation_of, container->pod, container->name);
}

static bool is_under_crio(const struct cw_nri_plugin *plugin)
{
	return cw_text_after(cw_nri_runtime(plugin->nri), "cri-o ");
}

static bool copy_name(char target[CW_NAME_SIZE], const char *name)
{
	return cw_text_is_utf8(name) && cw_text_copy(target, CW_NAME_SIZE, name);
}

/* A sandboxed pod's containers have no cgroup, or one that stays empty. */
static bool is_sandboxed(const struct cw_nri_plugin *plugin, const struct cw_nri_pod *pod)
{
	return cw_runtime_is_sandboxing(pod->runtime_handler) ||
	       cw_bundle_is_sandboxed(plugin->config.runtime_state_dir, pod->id);
}

static void read_platform(const struct cw_nri_container *container, struct cw_runtime_signs *signs)
{
	const struct cw_nri_pod *pod = container->pod;

	for (size_t i = 0; i < pod->annotation_count; i++)
		signs->is_platform |=
			cw_text_after(pod->annotations[i].key, CW_PLATFORM_ANNOTATION) != NULL;
	if (signs->is_platform)
		(void)cw_cpuset_parse(container->resources.cpus, &signs->cpus);
}

/* Returns false if the container is not kubelet's, is sandboxed, or belongs to an ended pod. */
static bool describe(const struct cw_nri_plugin *plugin, const struct cw_nri_container *container,
		     struct cw_container_info *info)
{
	struct cw_pod_path parsed;

	*info = (struct cw_container_info){ .demand.cpu_milli =
						    cw_nri_request(&container->resources) };
	if (cw_nri_cgroup_path(container->cgroups_path, info->cgroup, sizeof(info->cgroup)) < 0 ||
	    !cw_pod_tree_parse(plugin->config.tree, info->cgroup, &parsed) ||
	    !cw_pod_tree_has_pod_of(plugin->config.tree, info->cgroup) ||
	    is_sandboxed(plugin, container->pod) ||
	    !copy_name(info->identity.pod_uid, parsed.pod_uid) ||
	    !copy_name(info->identity.namespace, container->pod->namespace) ||
	    !copy_name(info->identity.pod, container->pod->name) ||
	    !copy_name(info->identity.name, container->name))
		return false;
	info->qos = parsed.qos;
	info->demand.cpu_milli = cw_pod_tree_check_request(plugin->config.tree, info->cgroup,
							   info->demand.cpu_milli);
	info->demand.tuning = tuning_of(container);
	if (is_under_crio(plugin) && cw_crio_runs_hooks(info))
		info->managers_tuning =
			cw_tuning_of_crio(annotation_of, container->pod, container->name);
	cw_demand_add_memory(&info->demand, container->resources.mems);

	/* A privileged container is given every device, which says nothing of what it uses. */
	for (size_t i = 0; container->device_count <= CW_MAX_DEVICES && i < container->device_count;
	     i++) {
		const struct cw_nri_device *device = &container->devices[i];

		cw_demand_add_device(&info->demand,
				     cw_device_node_mask(device->path, device->type, device->major,
							 device->minor));
	}
	return true;
}

/* After -CW_EPOSTPONED, the handler is called again later for the same call of the runtime's. */
static int emit(struct cw_nri_plugin *plugin, struct cw_request request,
		const struct cw_nri_container *container, struct cw_answer *answer)
{
	struct cw_runtime_signs signs = { 0 };
	int r;

	read_platform(container, &signs);
	request.signs = &signs;
	request.label_of = label_of;
	request.labels = container->pod;
	r = cw_emit(&plugin->config.sink, &request, answer);
	if (r == -CW_EPOSTPONED)
		cw_nri_postpone(plugin->nri);
	return r;
}

/* `is_done` means that the runtime carries out the resize whatever the answer is. */
static int resize(struct cw_nri_plugin *plugin, const struct cw_nri_container *container,
		  const struct cw_container_info *info, bool is_done, struct cw_answer *answer)
{
	int r = emit(
		plugin,
		(struct cw_request){ CW_REQUEST_RESIZE, .container = info, .is_done = is_done },
		container, answer);

	if (r == 0 || answer->is_owed_cpus)
		cw_pod_tree_resize(plugin->config.tree, info->cgroup, info->demand.cpu_milli);
	return r;
}

static void refuse(struct cw_nri_plugin *plugin, const struct cw_container_info *info,
		   bool is_resize, const char *reason, struct cw_nri_reply *reply)
{
	cw_nri_reply_refuse(reply, "cpuwarden: %s", reason);
	cw_refusals_note(plugin->config.refusals, &info->identity, is_resize, reason, cw_now());
}

/* Catches up with the resizes that were made while we were away. */
static void synchronize(void *context, const struct cw_nri_container *containers,
			size_t container_count)
{
	struct cw_nri_plugin *plugin = context;
	struct cw_container_info info;

	plugin->connections++;
	cw_pod_tree_catch_up(plugin->config.tree);
	for (size_t i = 0; i < container_count; i++)
		if (containers[i].state == CW_NRI_STATE_RUNNING && containers[i].resources.shares &&
		    describe(plugin, &containers[i], &info))
			(void)resize(plugin, &containers[i], &info, true, &(struct cw_answer){ 0 });
}

static void run_pod(void *context, CW_UNUSED const struct cw_nri_pod *pod)
{
	struct cw_nri_plugin *plugin = context;

	cw_pod_tree_catch_up(plugin->config.tree);
}

static void export_cpus(const struct cw_answer *answer, struct cw_nri_reply *reply)
{
	struct cw_variable variables[CW_VARIABLE_COUNT];
	char name[CW_NAME_SIZE + 16];

	/* Workloads that were written for dra-driver-cpu look for this variable. */
	if (answer->claim_uid) {
		snprintf(name, sizeof(name), "DRA_CPUSET_%s", answer->claim_uid);
		cw_nri_reply_set_variable(reply, name, CW_CPULIST(&answer->owner.own));
	}
	cw_owner_cpus_variables(&answer->owner, variables);
	for (size_t i = 0; i < CW_VARIABLE_COUNT; i++)
		if (!cw_cpuset_is_empty(&variables[i].cpus))
			cw_nri_reply_set_variable(reply, variables[i].name,
						  CW_CPULIST(&variables[i].cpus));
}

/* containerd leaves a pod's annotations out of the bundle, where the next agent looks for them. */
static void record_tuning(const struct cw_nri_container *container, struct cw_nri_reply *reply)
{
	struct cw_tuning tuning = tuning_of(container);
	char text[CW_TUNING_TEXT_SIZE];

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++)
		if (tuning.values[tunable])
			cw_nri_reply_annotate(reply, cw_tunables[tunable].annotation,
					      cw_tuning_format(&tuning, tunable, text));
}

/* The gate lets the container through if it has either a cpuset or this annotation. */
static void place(const struct cw_nri_container *container, const struct cw_cpuset *cpus,
		  struct cw_nri_reply *reply)
{
	if (cw_cpuset_is_empty(cpus))
		cw_nri_reply_annotate(reply, CW_LEFT_ALONE_ANNOTATION, container->id);
	cw_nri_reply_set_cpus(reply, cpus);
}

/* CRI-O would take the shared CPUs for the container's own, and tune them all. */
static bool would_tune_sharers(const struct cw_nri_plugin *plugin,
			       const struct cw_nri_container *container,
			       const struct cw_container_info *info, const struct cw_answer *answer)
{
	return !answer->exclusive && !cw_cpuset_is_empty(&answer->cpus) && is_under_crio(plugin) &&
	       cw_crio_runs_hooks(info) &&
	       (memcmp(&info->managers_tuning, &(struct cw_crio_tuning){ 0 },
		       sizeof(info->managers_tuning)) != 0 ||
		cw_nri_pod_annotation(container->pod, "cpu-quota.crio.io"));
}

static void create_container(void *context, const struct cw_nri_container *container,
			     struct cw_nri_reply *reply)
{
	struct cw_nri_plugin *plugin = context;
	struct cw_container_info info;
	struct cw_answer answer;
	int r;

	cw_pod_tree_catch_up(plugin->config.tree);
	if (!describe(plugin, container, &info)) {
		if (may_place(plugin))
			place(container, &(struct cw_cpuset){ 0 }, reply);
		return;
	}
	r = emit(plugin, (struct cw_request){ CW_REQUEST_ADMIT, .container = &info }, container,
		 &answer);
	if (r == -CW_EPOSTPONED)
		return;
	cw_refusals_forget(plugin->config.refusals, info.identity.pod_uid, info.identity.name);
	cw_pod_tree_expect(plugin->config.tree, container->id);
	if (!plugin->config.may_write(plugin->config.context)) {
		if ((answer.exclusive || answer.waiting) &&
		    plugin->config.is_gated(plugin->config.context))
			cw_refusals_note(plugin->config.refusals, &info.identity, false,
					 "the agent is paused", cw_now());
		return;
	}
	if ((answer.exclusive || answer.waiting) && !is_under_crio(plugin))
		record_tuning(container, reply);
	/* Where kubelet allocates, only a container with housekeeping CPUs gets the variables. */
	if (may_place(plugin) || !cw_cpuset_is_empty(&answer.owner.housekeeping))
		export_cpus(&answer, reply);
	if (!may_place(plugin))
		return;
	if (r < 0 && must_refuse(plugin, &answer))
		refuse(plugin, &info, false, cw_refusal_text(&answer.refusal).message, reply);
	else if (would_tune_sharers(plugin, container, &info, &answer))
		refuse(plugin, &info, false,
		       "it gets no CPUs of its own, and CRI-O would apply its pod's crio.io "
		       "annotations to the shared ones; remove those annotations",
		       reply);
	else
		place(container, &answer.cpus, reply);
	cw_nri_reply_set_mems(reply, answer.owner.nodes);
}

/*
 * The pools may have changed since the container's creation, and the runtime has just written the
 * cpuset that it was given then.
 */
static void start_container(void *context, const struct cw_nri_container *container,
			    struct cw_nri_reply *reply)
{
	struct cw_nri_plugin *plugin = context;
	char path[CW_CGROUP_PATH_SIZE];
	struct cw_answer answer = { 0 };
	struct cw_container_info info;
	int r = cw_nri_cgroup_path(container->cgroups_path, path, sizeof(path));

	if (r < 0 || is_sandboxed(plugin, container->pod))
		return;
	/* The gate lets some containers start even though the agent is paused. */
	if (!LIST_EMPTY(plugin->config.refusals) && describe(plugin, container, &info))
		cw_refusals_forget(plugin->config.refusals, info.identity.pod_uid,
				   info.identity.name);
	r = cw_pod_tree_confirm(plugin->config.tree, path, &answer);
	/* A runtime that we do not know may have made no cgroup. */
	if (r == -ESRCH || cw_cgroup_is_gone(r))
		return;
	if (r == -CW_EPOSTPONED)
		cw_nri_postpone(plugin->nri);
	else if (r < 0 && (answer.exclusive || answer.waiting) && must_refuse(plugin, &answer) &&
		 may_place(plugin))
		cw_nri_reply_refuse(reply, "cpuwarden: %s", answer.refusal.error.message);
}

/*
 * CRI-O has added these CPUs to the update, and our answer replaces its cpuset, so they must be in
 * the answer too.
 */
static struct cw_cpuset crios_mixed_cpus(const struct cw_nri_container *container,
					 const struct cw_container_info *info)
{
	struct cw_cpuset cpus = { 0 };

	if (info->managers_tuning.values[CW_TUNABLE_CPU_SHARED] == CW_TUNING_ENABLE)
		(void)cw_cpuset_parse(
			cw_nri_container_variable(container, "OPENSHIFT_SHARED_CPUS") ?: "", &cpus);
	return cpus;
}

/*
 * Kubelet retries a refused resize, and until it succeeds the scheduler counts the larger amount.
 * An update that leaves the request as it is, such as one of memory, is never refused.
 */
static void update_container(void *context, const struct cw_nri_container *container,
			     const struct cw_nri_resources *wanted, struct cw_nri_reply *reply)
{
	struct cw_nri_plugin *plugin = context;
	struct cw_container_info info;
	struct cw_answer answer;
	struct cw_cpuset cpus;
	bool may_refuse;
	int r;

	if (!describe(plugin, container, &info))
		return;
	may_refuse = wanted->shares && cw_nri_request(wanted) != info.demand.cpu_milli &&
		     plugin->config.refuse_unplaceable && may_place(plugin);
	if (wanted->shares)
		info.demand.cpu_milli = cw_nri_request(wanted);
	r = resize(plugin, container, &info, !may_refuse, &answer);
	if (r == -CW_EPOSTPONED || !may_place(plugin))
		return;
	cw_refusals_forget(plugin->config.refusals, info.identity.pod_uid, info.identity.name);
	cpus = crios_mixed_cpus(container, &info);
	cpus = cw_cpuset_or(&cpus, &answer.cpus);
	if (r < 0 && may_refuse)
		refuse(plugin, &info, true, cw_refusal_text(&answer.refusal).message, reply);
	else if (!cw_cpuset_is_empty(&answer.cpus))
		cw_nri_reply_set_cpus(reply, &cpus);
	cw_nri_reply_set_mems(reply, answer.owner.nodes);
}

int cw_nri_plugin_new(struct event_base *base, const struct cw_nri_plugin_config *config,
		      struct cw_nri_plugin **result, struct cw_error *error)
{
	static const struct cw_nri_handlers handlers = {
		.synchronize = synchronize,
		.run_pod = run_pod,
		.create_container = create_container,
		.start_container = start_container,
		.update_container = update_container,
	};
	CW_AUTO_FREE struct cw_nri_plugin *plugin = calloc(1, sizeof(*plugin));
	int r;

	if (!plugin)
		return cw_fail_oom(error);
	plugin->config = *config;
	r = cw_nri_new(base, config->socket_path, &handlers, plugin, &plugin->nri, error);
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(plugin);
	return 0;
}

void cw_nri_plugin_free(struct cw_nri_plugin **plugin)
{
	if (*plugin)
		cw_nri_free(&(*plugin)->nri);
	cw_free(plugin);
}

void cw_nri_plugin_resume(struct cw_nri_plugin *plugin)
{
	if (plugin)
		cw_nri_resume(plugin->nri);
}

bool cw_nri_plugin_is_connected(const struct cw_nri_plugin *plugin)
{
	return plugin && cw_nri_is_connected(plugin->nri);
}

uint64_t cw_nri_plugin_connection(const struct cw_nri_plugin *plugin)
{
	return cw_nri_plugin_is_connected(plugin) ? plugin->connections : 0;
}
