#include "source/pod_member.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "source/bundle.h"

/* Only a Guaranteed container's request decides anything. */
static void recall_resize(struct cw_pod_member *member, const struct cw_hierarchy *hierarchy)
{
	CW_AUTO_CLOSE int fd = -1;
	char note[32];

	if (member->is_new || member->is_resized || member->parsed.qos != CW_QOS_GUARANTEED)
		return;
	fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, member->path);
	member->is_resized = cw_attribute_read(fd, CW_ATTRIBUTE_REQUEST, note, sizeof(note)) == 0;
	if (member->is_resized)
		member->milli = strtoll(note, NULL, 10);
}

struct cw_container_info cw_pod_member_describe(struct cw_pod_member *member,
						const struct cw_hierarchy *hierarchy,
						const char *runtime_state_dir,
						struct cw_runtime_signs *signs)
{
	const char *id = member->parsed.container_id;
	struct cw_container_info info = {
		.qos = member->parsed.qos,
		.tree_length = member->tree_length,
		.in_pod_cgroup = true,
		.has_subgroup = true,
		.is_new = member->is_new,
	};
	struct cw_error error;
	int r;

	/* From the path, which kubelet chose and no pod can. */
	(void)cw_text_copy(info.identity.pod_uid, CW_NAME_SIZE, member->parsed.pod_uid);
	(void)cw_text_copy(info.identity.pod, CW_NAME_SIZE, member->parsed.pod_uid);
	(void)cw_text_copy(info.identity.name, CW_NAME_SIZE, id);
	(void)cw_text_copy(info.cgroup, sizeof(info.cgroup), member->path);
	r = cw_bundle_read(runtime_state_dir, id, &info, signs);
	info.unidentified = r < 0;
	if (r < 0 && !member->cgroup_id && !CW_TAKE(member->complained, true)) {
		cw_error_format(&error,
				"cannot read the bundle of container %s (%s), so it stays shared; "
				"check --runtime-state-dir",
				id, strerror(-r));
		cw_log_warning("%s", error.message);
	}
	if (member->parsed.is_monitor)
		cw_runtime_make_monitor(&info, signs);
	/* Only a Guaranteed sandbox can have been given CPUs of its own. */
	if (signs->is_monitor || (signs->is_sandboxed && info.qos == CW_QOS_GUARANTEED))
		signs->has_foreign_cpuset = cw_runtime_has_set_cpus(hierarchy, info.cgroup);
	recall_resize(member, hierarchy);
	if (member->is_resized)
		info.demand.cpu_milli = member->milli;
	member->milli = info.demand.cpu_milli;
	return info;
}

void cw_pod_member_resize(struct cw_pod_member *member, const struct cw_hierarchy *hierarchy,
			  int64_t milli)
{
	CW_AUTO_CLOSE int fd = -1;
	char text[32];

	if (member->milli == milli || member->parsed.qos != CW_QOS_GUARANTEED)
		return;
	member->milli = milli;
	member->is_resized = true;
	/* For the next agent. If this fails, that agent learns the request when NRI connects. */
	fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, member->path);
	snprintf(text, sizeof(text), "%" PRId64, milli);
	(void)cw_attribute_write(fd, CW_ATTRIBUTE_REQUEST, text);
}

int64_t cw_pod_member_check_request(const struct cw_pod_member *member,
				    const struct cw_hierarchy *hierarchy, int64_t milli)
{
	if (!member->is_resized || cw_runtime_has_applied(hierarchy, member->path, milli))
		return milli;
	return member->milli;
}
