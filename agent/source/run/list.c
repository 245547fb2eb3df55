/* The running workloads, by pod and by cgroup. */
#include <search.h>
#include <string.h>

#include "source/run/internal.h"

static int compare(const void *left, const void *right)
{
	return strcmp(left, right);
}

struct cw_run_pod *cw_run_find_pod(const struct cw_run *run, const char *name)
{
	char **found = tfind(name, &run->pod_names, compare);

	return found ? cw_container_of(*found, struct cw_run_pod, name) : NULL;
}

const char *cw_run_find_cgroup(const struct cw_run *run, const char *path)
{
	char **found = tfind(path, &run->cgroups, compare);

	return found ? *found : NULL;
}

struct cw_workload *cw_run_pod_mate(const struct cw_workload *workload)
{
	const struct cw_run_pod *pod = cw_run_find_pod(workload->run, workload->pod_name);
	struct cw_workload *first = pod ? TAILQ_FIRST(&pod->workloads) : NULL;

	return first == workload ? TAILQ_NEXT(first, pod_link) : first;
}

static void count_milli(const struct cw_workload *workload, int sign)
{
	if (workload->qos == CW_QOS_BURSTABLE && workload->in_pod_cgroup)
		workload->run->burstable_milli += sign * workload->demand.cpu_milli;
}

void cw_run_set_milli(struct cw_workload *workload, int64_t milli)
{
	count_milli(workload, -1);
	workload->demand.cpu_milli = milli;
	count_milli(workload, 1);
}

static struct cw_run_pod *add_pod(struct cw_run *run, const char *name)
{
	CW_AUTO_FREE struct cw_run_pod *pod = calloc(1, sizeof(*pod));

	if (!pod)
		return NULL;
	TAILQ_INIT(&pod->workloads);
	(void)cw_text_copy(pod->name, sizeof(pod->name), name);
	return tsearch(pod->name, &run->pod_names, compare) ? CW_TAKE_PTR(pod) : NULL;
}

int cw_run_list_add(struct cw_workload *workload)
{
	const char *name = workload->pod_name;
	struct cw_run *run = workload->run;

	if (!tsearch(workload->cgroup, &run->cgroups, compare))
		return -ENOMEM;
	workload->pod = cw_run_find_pod(run, name) ?: add_pod(run, name);
	if (!workload->pod) {
		(void)tdelete(workload->cgroup, &run->cgroups, compare);
		return -ENOMEM;
	}
	TAILQ_INSERT_TAIL(&workload->pod->workloads, workload, pod_link);
	TAILQ_INSERT_TAIL(&run->workloads, workload, link);
	count_milli(workload, 1);
	return 0;
}

void cw_run_list_remove(struct cw_workload *workload)
{
	struct cw_run_pod *pod = CW_TAKE_PTR(workload->pod);
	struct cw_run *run = workload->run;

	if (!pod)
		return;
	count_milli(workload, -1);
	(void)tdelete(workload->cgroup, &run->cgroups, compare);
	TAILQ_REMOVE(&run->workloads, workload, link);
	TAILQ_REMOVE(&pod->workloads, workload, pod_link);
	if (!TAILQ_EMPTY(&pod->workloads))
		return;
	(void)tdelete(pod->name, &run->pod_names, compare);
	free(pod);
}
