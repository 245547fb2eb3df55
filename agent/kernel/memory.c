#include "kernel/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "base/file.h"
#include "cgroup/cgroup.h"
#include "cgroup/mems.h"
#include "kernel/page_samples.h"

#define STAT_LIMIT (1024 * 1024)
/* v1 has no word for "no limit", and shows the largest number that it can. */
#define UNLIMITED_FROM (UINT64_C(1) << 62)

uint64_t cw_kernel_nodes_with_memory(void)
{
	struct cw_cpuset nodes = { 0 };

	(void)cw_cgroup_read_cpus_at(AT_FDCWD, CW_NODES_WITH_MEMORY_FILE, &nodes);
	return cw_cpuset_next(&nodes, CW_MAX_NODES - 1) < 0 ? nodes.words[0] : 0;
}

static uint64_t read_number(int dir_fd, const char *path)
{
	char text[32];
	uint64_t number = cw_cgroup_read_text_at(dir_fd, path, text, sizeof(text)) < 0
				  ? 0
				  : strtoull(text, NULL, 10);

	return number < UNLIMITED_FROM ? number : 0;
}

static uint64_t bytes_of(const char *meminfo, const char *key)
{
	const char *line = strstr(meminfo, key);

	return line ? 1024 * strtoull(line + strlen(key), NULL, 10) : 0;
}

static void read_huge_pages(int node_fd, struct cw_memory *total, struct cw_memory *available)
{
	int fd = openat(node_fd, "hugepages", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	CW_AUTO_CLOSEDIR DIR *pools = fdopendir(fd);

	if (!pools)
		cw_close(&fd);
	for (const struct dirent *entry; pools && (entry = readdir(pools));) {
		uint64_t size =
			1024 * strtoull(cw_text_after(entry->d_name, "hugepages-") ?: "", NULL, 10);
		CW_AUTO_CLOSE int pool_fd =
			size ? openat(fd, entry->d_name, O_PATH | O_CLOEXEC) : -1;

		total->bytes[cw_page_kind_of(size)] += size * read_number(pool_fd, "nr_hugepages");
		available->bytes[cw_page_kind_of(size)] +=
			size * read_number(pool_fd, "free_hugepages");
	}
}

static void read_node(int node, struct cw_memory *total, struct cw_memory *available)
{
	char path[64], meminfo[4096];
	CW_AUTO_CLOSE int fd = -1;
	uint64_t all;

	snprintf(path, sizeof(path), "/sys/devices/system/node/node%d", node);
	fd = open(path, O_PATH | O_CLOEXEC);
	if (cw_cgroup_read_text_at(fd, "meminfo", meminfo, sizeof(meminfo)) < 0)
		return;
	read_huge_pages(fd, total, available);
	all = bytes_of(meminfo, " MemTotal:");
	total->bytes[CW_PAGES_ORDINARY] = all - MIN(all, cw_memory_huge(total));
	available->bytes[CW_PAGES_ORDINARY] =
		bytes_of(meminfo, " MemFree:") + bytes_of(meminfo, " Active(file):") +
		bytes_of(meminfo, " Inactive(file):") + bytes_of(meminfo, " SReclaimable:");
}

void cw_kernel_read_room(struct cw_memory_facts *facts)
{
	const struct cw_cpuset nodes = cw_cpuset_of_word(cw_kernel_nodes_with_memory());

	cw_cpuset_foreach(node, &nodes)
		read_node(node, &facts->total.on[node], &facts->available.on[node]);
}

struct cw_memory cw_cgroup_memory_limit(const struct cw_hierarchy *hierarchy, const char *cgroup)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_MEMORY, cgroup);

	return (struct cw_memory){ {
		[CW_PAGES_ORDINARY] =
			read_number(fd, "memory.max") ?: read_number(fd, "memory.limit_in_bytes"),
		[CW_PAGES_2MI] = read_number(fd, "hugetlb.2MB.max"),
		[CW_PAGES_1GI] = read_number(fd, "hugetlb.1GB.max"),
	} };
}

/* A line is "anon N0=BYTES N1=BYTES". On v1 the numbers are pages, and include shared memory. */
static void add_line(const char *line, struct cw_memory_map *map)
{
	uint64_t unit = cw_text_after(line, "hierarchical_anon=")
				? (uint64_t)getpagesize()
				: cw_text_after(line, "anon ") || cw_text_after(line, "shmem ");

	for (char *rest; unit && (line = strstr(line, " N")); line = rest) {
		long node = strtol(line + strlen(" N"), &rest, 10);

		if (*rest == '=' && node >= 0 && node < CW_MAX_NODES)
			map->on[node].bytes[CW_PAGES_ORDINARY] +=
				unit * strtoull(rest + 1, NULL, 10);
	}
}

int cw_cgroup_memory_charged(const struct cw_hierarchy *hierarchy, const char *cgroup,
			     struct cw_memory_map *map)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_MEMORY, cgroup);
	CW_AUTO_FREE char *text = NULL;
	int r = fd < 0 ? fd : cw_file_read(fd, "memory.numa_stat", STAT_LIMIT, &text, NULL);

	*map = (struct cw_memory_map){ 0 };
	for (char *rest = text; r == 0 && rest;)
		add_line(strsep(&rest, "\n"), map);
	return r;
}

int cw_cgroup_memory_used(const struct cw_hierarchy *hierarchy, const char *cgroup,
			  struct cw_memory_map *map)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, cgroup);
	bool is_charged = cw_cgroup_memory_charged(hierarchy, cgroup, map) == 0;

	return fd < 0 ? fd : cw_pages_sample(fd, !is_charged, map);
}
