/*
 * On Linux 6.12, a sibling whose cpuset overlaps a partition invalidates the partition without
 * giving its CPUs back, and they can be lost until the next boot. So the probe must not try that on
 * a valid partition. But the kernel also checks siblings when a partition is requested, before it
 * checks anything else. The probe requests a partition that no kernel grants, because the parent
 * passes no CPUs down: once alone, and once beside an overlapping sibling. If both refusals give
 * the same reason, this kernel ignores such siblings.
 */
#include "cgroup/partition_probe.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "cgroup/partition.h"

static int make_child(int probe_fd, const char *name, const char *cpus)
{
	CW_AUTO_CLOSE int fd = -1;

	if (mkdirat(probe_fd, name, 0755) < 0)
		return cw_errno();
	fd = openat(probe_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? cw_errno() : cw_file_write(fd, "cpuset.cpus", cpus) ?: CW_TAKE_FD(fd);
}

static int ask(int fd, struct cw_kernel_partition *answer)
{
	int r = cw_file_write(fd, CW_PARTITION_FILE, cw_partition_name(CW_PARTITION_ROOT));

	if (r == 0)
		r = cw_partition_read(fd, answer);
	return cw_file_write(fd, CW_PARTITION_FILE, cw_partition_name(CW_PARTITION_NONE)) ?: r;
}

/* Returns whether the sibling made no difference, or -errno. */
static int compare(int probe_fd)
{
	struct cw_kernel_partition alone, beside;
	CW_AUTO_CLOSE int fd = -1, sibling_fd = -1;
	struct cw_cpuset cpus;
	int r = cw_cgroup_enable_cpuset(probe_fd);

	if (r == 0)
		r = cw_cgroup_read_cpus_at(probe_fd, "cpuset.cpus.effective", &cpus);
	if (r < 0)
		return r;
	fd = make_child(probe_fd, "partition", CW_CPULIST(&cpus));
	r = fd < 0 ? fd : ask(fd, &alone);
	if (r < 0)
		return r;
	sibling_fd = make_child(probe_fd, "sibling", CW_CPULIST(&cpus));
	r = sibling_fd < 0 ? sibling_fd : ask(fd, &beside);
	return r < 0 ? r : strcmp(alone.state, beside.state) == 0;
}

static int compare_below(int root_fd)
{
	CW_AUTO_CLOSE int fd = -1;
	char name[32];
	int r;

	snprintf(name, sizeof(name), "cpuwarden-probe-%08x", arc4random());
	if (mkdirat(root_fd, name, 0755) < 0)
		return cw_errno();
	fd = openat(root_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	r = fd < 0 ? cw_errno() : compare(fd);
	(void)unlinkat(fd, "sibling", AT_REMOVEDIR);
	(void)unlinkat(fd, "partition", AT_REMOVEDIR);
	(void)unlinkat(root_fd, name, AT_REMOVEDIR);
	return r;
}

int cw_partition_probe(const struct cw_hierarchy *hierarchy, struct cw_error *why_not)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");
	bool was_enabled = cw_cgroup_passes_cpuset(fd);
	int r = fd;

	if (!cw_hierarchy_is_v2(hierarchy))
		return cw_fail(why_not, -EOPNOTSUPP, "cgroup v1 has no partitions");
	/* This file is newer than remote partitions, and exists even while cpuset is unused. */
	if (fd >= 0 && faccessat(fd, "cpuset.cpus.isolated", F_OK, 0) < 0)
		return cw_fail(why_not, -EOPNOTSUPP,
			       "this kernel makes a partition only within another");
	if (fd >= 0)
		r = cw_cgroup_enable_cpuset(fd) ?: compare_below(fd);
	if (!was_enabled)
		(void)cw_file_write(fd, "cgroup.subtree_control", "-cpuset");
	if (r < 0)
		return cw_fail(why_not, r, "cannot probe for partitions: %s", strerror(-r));
	if (r == 0)
		return cw_fail(
			why_not, -EOPNOTSUPP,
			"this kernel lets a sibling's cpuset break a partition, and can then "
			"lose its CPUs until it is rebooted");
	return 0;
}
