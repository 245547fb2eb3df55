#include <event2/event.h>
#include <signal.h>
#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "cgroup/owned_cgroup.h"
#include "cgroup/restore.h"
#include "cli/client.h"
#include "daemon/checkpoint.h"
#include "daemon/gate_keeper.h"
#include "kernel/isolcpus.h"
#include "kernel/pinned_maps.h"
#include "kube/api/api.h"
#include "report/segments.h"
#include "settings/record.h"
#include "shield/shield.h"
#include "source/dra/claims.h"
#include "source/pin/hook.h"
#include "source/pin/pins.h"
#include "source/pod_uninstall.h"

#define SYSTEMD_TIMEOUT_NS (25 * CW_SECOND)
#define API_TIMEOUT_NS (60 * CW_SECOND)

static const struct cw_usage usage = {
	.synopsis = "uninstall [OPTION]...",
	.summary =
		"Puts back every cpuset, partition, quota, systemd property, interrupt and idle\n"
		"state that the agent changed, and removes its pins, pinned maps and state. Give\n"
		"it the agent's flags, and stop the agent first.",
	.examples = "  sudo cpuwarden uninstall\n",
};

/* Returns whether to look below the cgroup. What lies below a running workload belongs to it. */
static bool delete_if_empty(const char *path, void *hierarchy)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, path);
	char start[2];

	if (fd >= 0 && cw_cgroup_is_populated(fd))
		return cw_attribute_read(fd, CW_ATTRIBUTE_WORKLOAD, start, sizeof(start)) ==
		       -ENODATA;
	if (fd >= 0)
		(void)cw_owned_cgroup_delete(hierarchy, path);
	return false;
}

/* Workloads that still run keep their cgroups, with every CPU. */
static int undo_run_tree(struct cw_restoration *restoration, const char *top,
			 struct cw_error *error)
{
	struct cw_hierarchy hierarchy = *restoration->hierarchy;
	const struct cw_cgroup_visitor visitor = { .should_enter = delete_if_empty,
						   .context = &hierarchy };
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(&hierarchy, CW_CONTROLLER_CPUSET, top);
	int r;

	if (fd < 0)
		return 0;
	r = cw_owned_cgroup_lock(fd, top, error);
	if (r < 0)
		return r;
	r = cw_owned_cgroup_init(&hierarchy, error);
	if (r < 0)
		return r;
	(void)cw_cgroup_walk(fd, top, &visitor);
	(void)delete_if_empty(top, &hierarchy);
	cw_restore_tree(restoration, top);
	return 0;
}

static int undo_pod_trees(struct cw_restoration *restoration,
			  const struct cw_node_settings *settings, struct cw_error *error)
{
	CW_AUTO(cw_kubelet_checkpoint_clear) struct cw_kubelet_checkpoint checkpoint = { 0 };

	if (settings->kubelet_is_static &&
	    cw_kubelet_checkpoint_read(settings->kubelet.checkpoint, &checkpoint, error) == 0)
		cw_pods_leave_to_kubelet(restoration->hierarchy, &settings->trees,
					 settings->runtime_state_dir, &checkpoint);
	cw_trees_foreach(tree, &settings->trees) {
		if (!tree->is_kubelets)
			continue;
		/* Where the bus cannot be reached, the agent has told systemd nothing either. */
		if (tree->is_systemds)
			(void)cw_systemd_connect(restoration->hierarchy, SYSTEMD_TIMEOUT_NS,
						 &restoration->systemd);
		cw_restore_tree(restoration, tree->top);
		cw_systemd_close(&restoration->systemd);
	}
	if (restoration->failures)
		return cw_fail(error, -EIO, "%s (%u failures in all); run uninstall again",
			       restoration->first_failure.message, restoration->failures);
	return 0;
}

static int undo_shields(struct cw_restoration *restoration, const struct cw_node_settings *settings,
			int state_fd, struct cw_error *error)
{
	const struct cw_shield_site site = { restoration->hierarchy, &settings->trees, state_fd,
					     .pin_dir = settings->pin_dir };

	return cw_shield_lift_all(&site, &restoration->shield_settings, error);
}

/* The last agent may have restored the taint, and nobody else would remove it. */
static int remove_taint(const struct cw_node_settings *settings, struct cw_error *error)
{
	struct event_base *base = event_base_new();
	struct cw_api *api = NULL;
	int r;

	if (!base)
		return cw_fail_oom(error);
	(void)signal(SIGPIPE, SIG_IGN);
	r = cw_api_new_in_pod(base,
			      (struct cw_api_config){ .node_name = settings->node_name,
						      .taint_key = settings->taint_key },
			      &api, error);
	if (r == 0 && cw_api_await_taint(api, CW_TAINT_ABSENT, API_TIMEOUT_NS) < 0)
		r = cw_fail(error, -ETIMEDOUT, "the API server has not taken the change");
	cw_api_free(&api);
	event_base_free(base);
	if (r < 0)
		return cw_fail(error, r,
			       "cannot remove the taint: %s; run: kubectl taint node %s %s-",
			       error->message, settings->node_name, settings->taint_key);
	return 0;
}

static int uninstall(const struct cw_node_settings *settings, struct cw_restoration *restoration,
		     int *pins, struct cw_error *error)
{
	const struct cw_trees *trees = &settings->trees;
	CW_AUTO_CLOSE int state_fd = cw_state_dir_lock(settings->state_dir, error);
	const struct cw_gate_site gate = cw_gate_site_of(settings);
	CW_AUTO_CLOSE int maps_fd = -1;
	int r;

	if (state_fd < 0 && state_fd != -ENOENT)
		return state_fd;
	/* A running agent holds this lock too, even if its state directory is gone. */
	maps_fd = cw_pinned_maps_lock(settings->pin_dir, error);
	if (maps_fd < 0 && maps_fd != -ENOENT)
		return maps_fd;
	r = cw_control_check_path(settings->socket, error);
	/*
	 * With no agent, the gate would block owners, so remove it before anything else can fail.
	 */
	if (r == 0)
		r = cw_gate_remove(&gate, error);
	if (r == 0)
		r = cw_pods_check_no_claims(restoration->hierarchy, trees, settings->data_dir,
					    error);
	if (r < 0)
		return r;
	r = undo_run_tree(restoration, trees->run_base, error);
	if (r < 0)
		return r;
	/* Pins have partitions too, and each has a note on every cgroup above it. */
	restoration->agent = trees->run_base;
	cw_restore_property(restoration, CW_PROPERTY_PARTITION, "/");
	r = undo_pod_trees(restoration, settings, error);
	if (r < 0)
		return r;
	r = cw_pins_uninstall(restoration->hierarchy, trees, settings->data_dir, error);
	if (r < 0)
		return r;
	*pins = r;
	r = undo_shields(restoration, settings, state_fd, error);
	if (r < 0)
		return r;
	if (cw_node_settings_cover_machine(settings)) {
		cw_hook_remove(settings->socket);
		cw_isolcpus_restore(restoration->hierarchy);
	}
	r = cw_pinned_maps_remove(settings->pin_dir, error);
	if (r == 0)
		r = cw_claims_remove_record(settings->data_dir, error);
	if (r == 0)
		r = cw_last_good_remove(settings->data_dir, error);
	if (r == 0)
		r = cw_segments_remove(settings->data_dir, error);
	if (r < 0)
		return r;
	(void)unlink(settings->socket);
	if (settings->data_dir != settings->state_dir)
		(void)rmdir(settings->data_dir);
	if (state_fd >= 0)
		cw_state_dir_remove(state_fd, settings->state_dir);
	return settings->taint == CW_TAINT_IGNORE ? 0 : remove_taint(settings, error);
}

int cw_command_uninstall(int argc, char **argv)
{
	CW_AUTO(cw_node_settings_clear) struct cw_node_settings settings = { 0 };
	struct cw_hierarchy hierarchy;
	struct cw_restoration restoration = { .hierarchy = &hierarchy };
	int r = cw_node_settings_parse(&settings, usage, argc, argv);
	json_auto_t *summary = NULL;
	struct cw_error error;
	bool wants_json;
	int pins = 0;

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	if (cw_options_wants_json(settings.output, &wants_json) < 0)
		return CW_EXIT_USAGE;
	if (cw_host_check_access(&error) < 0 || cw_host_enter(&error) < 0 ||
	    cw_node_settings_resolve(&settings, &error) < 0 ||
	    cw_hierarchy_detect(&hierarchy, &error) < 0 ||
	    uninstall(&settings, &restoration, &pins, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_FAILURE;
	}
	summary = json_pack("{si si si si}", "cpusets", restoration.cpusets, "quotas",
			    restoration.quotas, "shield_settings", restoration.shield_settings,
			    "pins", pins);
	if (wants_json)
		cw_client_print_json(summary);
	else
		printf("Put back %u cpusets and %u quotas%s; removed %d pins, the pinned maps and "
		       "the state.\n",
		       restoration.cpusets, restoration.quotas,
		       restoration.shield_settings ? ", and took the shields down" : "", pins);
	return CW_EXIT_OK;
}
