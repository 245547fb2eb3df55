#include "support/status.h"

#include "report/status.h"

json_t *status_with(const char *name)
{
	static const struct cw_hierarchy hierarchy = { .mounts = { { "/sys/fs/cgroup", true } } };
	static const struct cw_shield_status shields = { { false, true },
							 { 0, 3 },
							 .irqbalance = true };
	struct cw_container_info info = {
		.identity = { .pod_uid = "1-2", .namespace = "shop", .pod = "db-0" },
		.qos = CW_QOS_GUARANTEED,
		.cgroup = "/kubepods/pod1-2/c0ffee",
	};
	CW_AUTO_FREE struct cw_snapshot *snapshot =
		malloc(sizeof(*snapshot) + sizeof(snapshot->containers[0]));

	*snapshot = (struct cw_snapshot){
		.policy = CW_CPU_POLICY_STATIC,
		.mode = CW_MODE_OBSERVING,
		.following = true,
		.reserved = { { 0x1 } },
		.exclusive = { { 0xe } },
		.counters = { .violations = { 4, 3, 2, 1 }, .repairs = { 4 } },
		.container_count = name != NULL,
	};
	snapshot->containers[0] = (struct cw_container_view){
		.info = &info,
		.placement = CW_PLACEMENT_EXCLUSIVE,
		.status.cpus = snapshot->exclusive,
	};
	cw_text_copy(info.identity.name, CW_NAME_SIZE, name ?: "");
	return cw_status_json(snapshot, &hierarchy, &shields, NULL);
}
