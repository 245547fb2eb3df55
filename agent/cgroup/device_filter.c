/*
 * A call that gets no answer may still be carried out later, and attach the filter then. So the
 * note of what was attached before stays until some call is answered; systemd answers calls in
 * order.
 */
#include "cgroup/device_filter.h"

#include <bpf/bpf.h>
#include <string.h>

#include "base/cleanup.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "cgroup/slice.h"
#include "cgroup/unit.h"

/* From systemd 251 on. */
#define SYSTEMD_PROGRAM "sd_devices"
/* The kernel's limit for one cgroup. */
#define MAX_PROGRAMS 64
#define NOTE_SIZE (MAX_PROGRAMS * sizeof("4294967295"))

struct filters {
	__u32 ids[MAX_PROGRAMS];
	__u32 count;
};

static int list(int dir_fd, struct filters *filters)
{
	filters->count = MAX_PROGRAMS;
	return bpf_prog_query(dir_fd, BPF_CGROUP_DEVICE, 0, NULL, filters->ids, &filters->count);
}

static bool has(const struct filters *filters, __u32 id)
{
	for (__u32 i = 0; i < filters->count; i++)
		if (filters->ids[i] == id)
			return true;
	return false;
}

/* Returns a descriptor, or -errno; -EAGAIN if the program was replaced under us. */
static int open_program(__u32 id, struct bpf_prog_info *info)
{
	CW_AUTO_CLOSE int fd = bpf_prog_get_fd_by_id(id);
	int r = fd < 0 ? fd : bpf_obj_get_info_by_fd(fd, info, &(__u32){ sizeof(*info) });

	if (r < 0)
		return r == -ENOENT ? -EAGAIN : r;
	return CW_TAKE_FD(fd);
}

/* Returns a descriptor for systemd's program, or -errno; -ENOENT if none has its name. */
static int open_named(const struct filters *filters)
{
	for (__u32 i = 0; i < filters->count; i++) {
		struct bpf_prog_info info = { 0 };
		CW_AUTO_CLOSE int fd = open_program(filters->ids[i], &info);

		if (fd < 0 || strcmp(info.name, SYSTEMD_PROGRAM) == 0)
			return CW_TAKE_FD(fd);
	}
	return -ENOENT;
}

/*
 * Before version 251, systemd's program has no name. Nor has runc's, but that one is not under the
 * GPL. A new program is taken for systemd's only if it is the sole addition to existing filters
 * that all remain: otherwise it may be all that guards the devices.
 */
static int open_unnamed(const struct filters *before, const struct filters *after)
{
	struct bpf_prog_info info = { 0 };
	CW_AUTO_CLOSE int fd = -ENOENT;

	if (before->count == 0 || after->count != before->count + 1)
		return -ENOENT;
	for (__u32 i = 0; i < before->count; i++)
		if (!has(after, before->ids[i]))
			return -ENOENT;
	for (__u32 i = 0; i < after->count && fd < 0; i++)
		if (!has(before, after->ids[i]))
			fd = open_program(after->ids[i], &info);
	return !info.name[0] && info.gpl_compatible ? CW_TAKE_FD(fd) : -ENOENT;
}

static bool read_note(int dir_fd, struct filters *filters)
{
	char text[NOTE_SIZE], *rest = text;

	filters->count = 0;
	if (cw_attribute_read(dir_fd, CW_ATTRIBUTE_UNFILTERED, text, sizeof(text)) < 0)
		return false;
	for (__u32 id; filters->count < MAX_PROGRAMS && (id = (__u32)strtoul(rest, &rest, 10));)
		filters->ids[filters->count++] = id;
	return true;
}

bool cw_device_filter_remember(int dir_fd)
{
	char text[NOTE_SIZE + 1] = " ", *end = text;
	CW_AUTO_CLOSE int fd = -1;
	struct filters filters;

	if (read_note(dir_fd, &filters))
		return true;
	/* If the filters cannot be listed, none will be detached. */
	if (list(dir_fd, &filters) < 0)
		return false;
	fd = open_named(&filters);
	if (fd != -ENOENT)
		return false;
	for (__u32 i = 0; i < filters.count; i++)
		end += sprintf(end, "%s%u", i ? " " : "", filters.ids[i]);
	(void)cw_attribute_write(dir_fd, CW_ATTRIBUTE_UNFILTERED, text);
	return true;
}

void cw_device_filter_put_back(int dir_fd, bool was_answered)
{
	struct filters before, after;
	CW_AUTO_CLOSE int fd = list(dir_fd, &after) ?: open_named(&after);

	if (fd == -ENOENT && was_answered && read_note(dir_fd, &before))
		fd = open_unnamed(&before, &after);
	if (fd >= 0)
		(void)bpf_prog_detach2(fd, dir_fd, BPF_CGROUP_DEVICE);
	if (was_answered)
		cw_attribute_remove(dir_fd, CW_ATTRIBUTE_UNFILTERED);
}

/* Only a container's scope has a filter from its runtime, which makes systemd's unnecessary. */
static int remember_scope(int dir_fd, const char *path, void *context)
{
	struct cw_device_filters *all = context;
	struct filters filters;
	char **larger;

	if (cw_is_slice(basename(path)) || list(dir_fd, &filters) < 0 || !filters.count ||
	    !cw_device_filter_remember(dir_fd))
		return 0;
	larger = reallocarray(all->cgroups, all->count + 1, sizeof(*larger));
	all->cgroups = larger ?: all->cgroups;
	if (!larger || !(larger[all->count] = strdup(path)))
		return -ENOMEM;
	all->count++;
	return 0;
}

static bool is_slice_or_scope(const char *path, CW_UNUSED void *context)
{
	return cw_unit_of_cgroup(path) && cw_systemd_is_unit(path);
}

void cw_device_filters_remember(struct cw_device_filters *all, const struct cw_hierarchy *hierarchy)
{
	const struct cw_cgroup_visitor visitor = { remember_scope,
						   .should_enter = is_slice_or_scope,
						   .context = all };
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, "/");

	all->hierarchy = hierarchy;
	if (fd >= 0 && cw_hierarchy_is_v2(hierarchy))
		(void)cw_cgroup_walk(fd, "/", &visitor);
}

void cw_device_filters_put_back(struct cw_device_filters *all, bool was_answered)
{
	for (size_t i = 0; i < all->count; i++) {
		CW_AUTO_FREE char *path = all->cgroups[i];
		CW_AUTO_CLOSE int fd =
			cw_hierarchy_open(all->hierarchy, CW_CONTROLLER_CPUSET, path);

		if (fd >= 0)
			cw_device_filter_put_back(fd, was_answered);
	}
	free(all->cgroups);
	*all = (struct cw_device_filters){ 0 };
}
