#include "kernel/page_samples.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/json.h"
#include "cgroup/cgroup.h"
#include "cgroup/tasks.h"

#define SAMPLES_PER_MAPPING 256
#define SAMPLE_LIMIT (256 * 1024)
/* What reading one process's maps costs, in samples. That limits a walk to 1,024 processes. */
#define COST_OF_MAPS 256
#define SMALLEST_HUGE_PAGE (2 << 20)

struct sampling {
	struct cw_memory_map *map;
	bool with_ordinary;
	long budget;
	json_t *shared; /* the mappings of shared memory that are counted already */
};

struct mapping {
	uint64_t start, end;
	const char *permissions;
	const char *file; /* as "OFFSET MAJOR:MINOR INODE" */
	bool is_anonymous, is_on_disk;
};

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static bool parse_mapping(char *line, struct mapping *mapping)
{
	char *rest;

	mapping->start = strtoull(line, &rest, 16);
	mapping->end = strtoull(rest + (*rest == '-'), &rest, 16);
	if (strlen(rest) < sizeof(" rw-p ") || mapping->end <= mapping->start)
		return false;
	mapping->permissions = rest + 1;
	mapping->file = rest += strlen(" rw-p ");
	(void)strtoull(rest, &rest, 16);
	mapping->is_on_disk = strtoul(rest, &rest, 16) != 0;
	(void)strtoul(rest + (*rest == ':'), &rest, 16);
	mapping->is_anonymous = strtoull(rest, &rest, 10) == 0;
	*rest = '\0';
	return true;
}

/* hugetlbfs gives its page size as the block size. Returns 0 for any other mapping. */
static uint64_t huge_page_size(pid_t pid, const struct mapping *mapping)
{
	struct statx status;
	char path[96];

	if (mapping->is_anonymous || (mapping->start | mapping->end) % SMALLEST_HUGE_PAGE)
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
		 mapping->end);
	/* AT_STATX_DONT_SYNC keeps a workload's own FUSE server from blocking us. */
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &status) < 0)
		return 0;
	return status.stx_blksize >= SMALLEST_HUGE_PAGE ? status.stx_blksize : 0;
}

/* Each sample stands for an equal part of the mapping. Returns whether it found any page. */
static bool sample(struct sampling *sampling, pid_t pid, const struct mapping *mapping,
		   uint64_t page_size, enum cw_page_kind kind)
{
	uint64_t size = mapping->end - mapping->start, pages = size / page_size,
		 count = MIN(pages, SAMPLES_PER_MAPPING);
	unsigned long addresses[SAMPLES_PER_MAPPING];
	int nodes[SAMPLES_PER_MAPPING];
	bool has_any = false;

	for (uint64_t i = 0; i < count; i++)
		addresses[i] = mapping->start + (2 * i + 1) * pages / (2 * count) * page_size;
	sampling->budget -= (long)count;
	/* With no target nodes, move_pages() only reports where the pages are. */
	if (syscall(SYS_move_pages, pid, count, addresses, NULL, nodes, 0) < 0)
		return false;
	for (uint64_t i = 0; i < count; i++) {
		if (nodes[i] < 0 || nodes[i] >= CW_MAX_NODES)
			continue;
		sampling->map->on[nodes[i]].bytes[kind] += size / count;
		has_any = true;
	}
	return has_any;
}

static void sample_mapping(struct sampling *sampling, pid_t pid, const struct mapping *mapping,
			   bool has_huge_pages)
{
	bool is_shared = mapping->permissions[3] == 's';
	uint64_t huge_size;
	char key[128];

	if (mapping->is_on_disk || mapping->permissions[1] != 'w')
		return;
	huge_size = has_huge_pages ? huge_page_size(pid, mapping) : 0;
	if (!huge_size && !(sampling->with_ordinary && (is_shared || mapping->is_anonymous)))
		return;
	snprintf(key, sizeof(key), "%.96s %" PRIx64, mapping->file, mapping->end - mapping->start);
	if (is_shared && json_object_get(sampling->shared, key))
		return;
	if (sample(sampling, pid, mapping, huge_size ?: (uint64_t)getpagesize(),
		   huge_size ? cw_page_kind_of(huge_size) : CW_PAGES_ORDINARY) &&
	    is_shared)
		(void)json_object_set(sampling->shared, key, json_true());
}

/* Reading /proc/PID/status does not take the process's mmap lock. */
static bool uses_huge_pages(pid_t pid)
{
	char path[32], text[4096];
	const char *line;

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	if (cw_cgroup_read_text_at(AT_FDCWD, path, text, sizeof(text)) < 0)
		return false;
	line = strstr(text, "\nHugetlbPages:");
	return line && strtoull(strchr(line, ':') + 1, NULL, 10) > 0;
}

static int sample_process(pid_t pid, void *context)
{
	struct sampling *sampling = context;
	bool has_huge_pages = uses_huge_pages(pid);
	CW_AUTO_FCLOSE FILE *maps = NULL;
	CW_AUTO_FREE char *line = NULL;
	struct mapping mapping;
	size_t size = 0;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	if (has_huge_pages || sampling->with_ordinary)
		maps = fopen(path, "re");
	sampling->budget -= maps ? COST_OF_MAPS : COST_OF_MAPS / 16;
	while (maps && sampling->budget-- > 0 && getline(&line, &size, maps) > 0)
		if (parse_mapping(line, &mapping))
			sample_mapping(sampling, pid, &mapping, has_huge_pages);
	return sampling->budget > 0 ? 0 : -E2BIG;
}

int cw_pages_sample(int dir_fd, bool with_ordinary, struct cw_memory_map *map)
{
	json_auto_t *shared = json_object();

	return cw_cgroup_each_process(
		dir_fd, sample_process,
		&(struct sampling){ map, with_ordinary, SAMPLE_LIMIT, shared });
}
