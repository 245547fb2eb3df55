/*
 * A workload's description lives in an extended attribute of its cgroup, so the next agent finds
 * it even without a checkpoint, and nothing is left when the cgroup goes.
 */
#include <string.h>

#include "base/json.h"
#include "cgroup/attribute.h"
#include "source/run/internal.h"

#define SIZE_LIMIT 8192

struct cw_container_info cw_run_describe(const struct cw_workload *workload)
{
	struct cw_container_info info = {
		.identity.namespace = CW_HOST_NAMESPACE,
		.qos = workload->qos,
		.demand = workload->demand,
		.memory.bytes[CW_PAGES_ORDINARY] = (uint64_t)workload->memory,
		.manager_binds_memory = workload->binds_memory,
		.runs_on_host = true,
		.is_new = true,
		.created = workload->started,
		.tree_length = strlen(workload->run->top),
		.in_pod_cgroup = workload->in_pod_cgroup,
	};

	(void)cw_text_copy(info.identity.pod_uid, CW_NAME_SIZE, workload->pod_uid);
	(void)cw_text_copy(info.identity.pod, CW_NAME_SIZE, workload->pod_name);
	(void)cw_text_copy(info.identity.name, CW_NAME_SIZE, workload->name);
	(void)cw_text_copy(info.cgroup, CW_CGROUP_PATH_SIZE, workload->cgroup);
	return info;
}

static int write_record(const struct cw_workload *workload)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(workload->run->config.hierarchy,
						 CW_CONTROLLER_CPUSET, workload->cgroup);
	json_auto_t *record = json_pack(
		"{ss ss ss ss sI si sI sb}", "pod_uid", workload->pod_uid, "pod",
		workload->pod_name, "name", workload->name, "qos", cw_qos_name(workload->qos),
		"memory", (json_int_t)workload->memory, "pid", workload->pid, "started",
		(json_int_t)workload->started, "in_pod_cgroup", workload->in_pod_cgroup);
	CW_AUTO_FREE char *text = NULL;

	if (fd < 0)
		return fd;
	if (cw_demand_add_to_json(record, &workload->demand, CW_AMOUNT_MILLI) == 0 &&
	    (!workload->binds_memory ||
	     json_object_set(record, "binds_memory", json_true()) == 0) &&
	    (!workload->is_resizing || json_object_set(record, "resizing", json_true()) == 0))
		text = json_dumps(record, JSON_COMPACT);
	return text ? cw_attribute_write(fd, CW_ATTRIBUTE_WORKLOAD, text) : -ENOMEM;
}

int cw_run_record_write(const struct cw_workload *workload, struct cw_error *error)
{
	int r = write_record(workload);

	return r < 0 ? cw_fail(error, r, "cannot label cgroup %s: %s", workload->cgroup,
			       strerror(-r))
		     : 0;
}

int cw_run_record_read(int dir_fd, struct cw_workload *workload)
{
	json_auto_t *record = NULL;
	struct cw_demand demand;
	char text[SIZE_LIMIT];
	int r = cw_attribute_read(dir_fd, CW_ATTRIBUTE_WORKLOAD, text, sizeof(text));

	if (r == 0)
		r = cw_json_parse(text, strlen(text), 0, &record, NULL);
	if (r < 0)
		return r;
	if (!*cw_json_text(record, "pod_uid"))
		return -ENODATA;

	workload->pod_uid = strdup(cw_json_text(record, "pod_uid"));
	workload->pod_name = strdup(cw_json_text(record, "pod"));
	workload->name = strdup(cw_json_text(record, "name"));
	if (!workload->pod_uid || !workload->pod_name || !workload->name)
		return -ENOMEM;
	for (enum cw_qos qos = CW_QOS_BEST_EFFORT; qos <= CW_QOS_GUARANTEED; qos++)
		if (strcmp(cw_qos_name(qos), cw_json_text(record, "qos")) == 0)
			workload->qos = qos;
	(void)cw_demand_from_json(record, CW_AMOUNT_MILLI, &demand, &(struct cw_error){ "" });
	workload->demand = cw_demand_near_devices(&demand);
	workload->started = json_integer_value(cw_json_at(record, "started"));
	workload->in_pod_cgroup = json_is_true(cw_json_at(record, "in_pod_cgroup"));
	workload->memory = json_integer_value(cw_json_at(record, "memory"));
	workload->binds_memory = json_is_true(cw_json_at(record, "binds_memory"));
	workload->is_resizing = json_is_true(cw_json_at(record, "resizing"));
	workload->pid = (pid_t)json_integer_value(cw_json_at(record, "pid"));

	return 0;
}
