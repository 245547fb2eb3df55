#include "cgroup/property.h"

#include <string.h>

#include "cgroup/cgroup.h"
#include "cgroup/mems.h"
#include "cgroup/nesting.h"
#include "cgroup/partition.h"
#include "cgroup/thread_note.h"

static int fail(const struct cw_undo_site *site, int code, const char *action,
		struct cw_error *error)
{
	return cw_fail(error, code, "cannot %s cgroup %s: %s", action, site->path, strerror(-code));
}

static int recall_threads(const struct cw_undo_site *site, CW_UNUSED struct cw_undo_value *value,
			  CW_UNUSED struct cw_error *error)
{
	char rules[CW_THREAD_RULES_SIZE];

	cw_thread_note_read(site->dir_fd, rules);
	return *rules != '\0';
}

static int put_threads_back(const struct cw_undo_site *site,
			    CW_UNUSED const struct cw_undo_value *value, struct cw_error *error)
{
	int r = cw_thread_note_put_back(site->dir_fd);

	return r < 0 ? fail(site, r, "put back the threads of", error) : 1;
}

static int recall_partition(const struct cw_undo_site *site, CW_UNUSED struct cw_undo_value *value,
			    CW_UNUSED struct cw_error *error)
{
	struct cw_partition_note note;

	return site->agent && cw_partition_read_note(site->dir_fd, site->agent, &note) == 0;
}

static int put_partition_back(const struct cw_undo_site *site,
			      CW_UNUSED const struct cw_undo_value *value, struct cw_error *error)
{
	const struct cw_partition_site partition = { site->dir_fd, site->path, site->agent };

	return cw_partition_release(&partition, &(struct cw_cpuset){ 0 }, error);
}

static int recall_cpus(const struct cw_undo_site *site, struct cw_undo_value *value,
		       struct cw_error *error)
{
	struct cw_cpulist note;
	int r;

	/* A fence's note is on the directory, since the note may be older than cpuset.cpus. */
	if (cw_undo_recall(site->dir_fd, &note) < 0 && cw_undo_recall(site->fd, &note) < 0)
		return 0;
	value->has_cpus = true;
	r = cw_cpuset_parse(note.text, &value->cpus);
	return r < 0 ? fail(site, r, "parse the undo note of", error) : 1;
}

static int write_cpus(const struct cw_hierarchy *hierarchy, int dir_fd, int fd,
		      struct cw_cpuset cpus)
{
	int r = 0;

	if (!cw_hierarchy_is_v2(hierarchy)) {
		/* On v1 an empty cpuset can have no tasks, so use the parent's CPUs. */
		if (cw_cpuset_is_empty(&cpus))
			r = cw_cgroup_read_cpus_at(dir_fd, "../cpuset.cpus", &cpus);
		return r < 0 ? r : cw_nesting_resize(dir_fd, fd, &cpus);
	}
	if (!cw_cpuset_is_empty(&cpus))
		return cw_nesting_write(dir_fd, fd, &cpus);
	r = cw_cgroup_read_all_cpus(hierarchy, &cpus);
	return r < 0 ? r : cw_cgroup_clear_cpus(fd, &cpus);
}

static int put_cpus_back(const struct cw_undo_site *site, const struct cw_undo_value *value,
			 struct cw_error *error)
{
	int r = site->fd < 0 ? 0 : write_cpus(site->hierarchy, site->dir_fd, site->fd, value->cpus);

	if (r < 0)
		return fail(site, r, "put back cpuset.cpus of", error);
	cw_undo_forget(site->dir_fd);
	cw_undo_forget(site->fd);
	return 1;
}

/* The agent binds memory only if the manager had set no nodes, so systemd's setting is cleared. */
static int recall_mems(const struct cw_undo_site *site, struct cw_undo_value *value,
		       CW_UNUSED struct cw_error *error)
{
	value->has_mems = cw_undo_recall(site->fd, &(struct cw_cpulist){ "" }) == 0;
	return value->has_mems;
}

static int put_mems_back(const struct cw_undo_site *site,
			 CW_UNUSED const struct cw_undo_value *value, struct cw_error *error)
{
	int r = cw_mems_put_back(site->dir_fd, site->fd);

	return r < 0 ? fail(site, r, "put back " CW_MEMS_FILE " of", error) : 1;
}

static int recall_quota(const struct cw_undo_site *site, struct cw_undo_value *value,
			CW_UNUSED struct cw_error *error)
{
	int64_t found;

	if (cw_undo_recall_quota(site->fd, &value->quota) < 0)
		return 0;
	value->has_quota = true;
	/* If the manager has set a new quota since the old one was lifted, keep the new one. */
	if (cw_cgroup_read_quota(site->fd, &found) == 0 && found != CW_QUOTA_UNLIMITED)
		value->quota.microseconds = found;
	return 1;
}

static int put_quota_back(const struct cw_undo_site *site, const struct cw_undo_value *value,
			  struct cw_error *error)
{
	int r = cw_cgroup_write_quota(site->hierarchy, site->fd, value->quota.microseconds);

	if (r < 0)
		return fail(site, r, "put back the CPU quota of", error);
	cw_undo_forget(site->fd);
	return 1;
}

const struct cw_property cw_properties[CW_PROPERTY_COUNT] = {
	[CW_PROPERTY_THREADS] = {
		.controller = CW_CONTROLLER_CPUSET,
		.file = CW_FILE_CPUS,
		.recall = recall_threads,
		.put_back = put_threads_back,
	},
	[CW_PROPERTY_PARTITION] = {
		.controller = CW_CONTROLLER_CPUSET,
		.file = CW_FILE_PARTITION,
		.recall = recall_partition,
		.put_back = put_partition_back,
	},
	[CW_PROPERTY_CPUSET] = {
		.systemd_name = "AllowedCPUs=",
		.controller = CW_CONTROLLER_CPUSET,
		.file = CW_FILE_CPUS,
		/* On v1 the container must have the CPUs before its subgroup can get them. */
		.subgroup_follows = true,
		.recall = recall_cpus,
		.put_back = put_cpus_back,
	},
	[CW_PROPERTY_MEMS] = {
		.systemd_name = "AllowedMemoryNodes=",
		.controller = CW_CONTROLLER_CPUSET,
		.file = CW_FILE_MEMS,
		.recall = recall_mems,
		.put_back = put_mems_back,
	},
	[CW_PROPERTY_QUOTA] = {
		.systemd_name = "CPUQuota=",
		.controller = CW_CONTROLLER_CPU,
		.file = CW_FILE_QUOTA,
		.recall = recall_quota,
		.put_back = put_quota_back,
	},
};

const struct cw_property_file cw_property_files[CW_FILE_COUNT] = {
	[CW_FILE_PARTITION] = { CW_PARTITION_FILE, .property = CW_PROPERTY_PARTITION },
	[CW_FILE_EXCLUSIVE] = { CW_EXCLUSIVE_FILE, .property = CW_PROPERTY_PARTITION },
	[CW_FILE_CPUS] = { "cpuset.cpus", .property = CW_PROPERTY_CPUSET },
	[CW_FILE_CONTROLLERS] = { "cgroup.subtree_control", .property = CW_PROPERTY_CPUSET },
	[CW_FILE_SUBGROUP_CPUS] = { CW_SUBGROUP "/cpuset.cpus", .property = CW_PROPERTY_CPUSET },
	/* The container's own file, which decides whether the subgroup has cpuset files. */
	[CW_FILE_SUBGROUP_CONTROLLERS] = { "cgroup.subtree_control",
					   .property = CW_PROPERTY_CPUSET },
	[CW_FILE_MEMS] = { CW_MEMS_FILE, .property = CW_PROPERTY_MEMS },
	[CW_FILE_QUOTA] = { CW_QUOTA_FILE, CW_V1_QUOTA_FILE, .property = CW_PROPERTY_QUOTA },
	[CW_FILE_SUBGROUP_QUOTA] = { CW_SUBGROUP "/" CW_QUOTA_FILE,
				     CW_SUBGROUP "/" CW_V1_QUOTA_FILE,
				     .property = CW_PROPERTY_QUOTA },
};

const char *cw_property_file_name(const struct cw_hierarchy *hierarchy, enum cw_file_id id)
{
	const struct cw_property_file *file = &cw_property_files[id];
	bool is_v2 = hierarchy->mounts[cw_properties[file->property].controller].v2;

	return is_v2 || !file->v1_name ? file->name : file->v1_name;
}
