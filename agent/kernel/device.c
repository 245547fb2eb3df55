#include "kernel/device.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "policy/topology.h"

/* A disk partition, NVMe namespace or queue has no NUMA node, so use its nearest ancestor's. */
static uint64_t nearest_node(const char *sysfs_path)
{
	CW_AUTO_FREE char *directory = realpath(sysfs_path, NULL);

	for (char *slash; directory && (slash = strrchr(directory, '/')); *slash = '\0') {
		CW_AUTO_FREE char *text = NULL;
		char file[PATH_MAX];
		long node;

		snprintf(file, sizeof(file), "%s/numa_node", directory);
		if (cw_file_read(AT_FDCWD, file, 32, &text, NULL) < 0)
			continue;
		node = strtol(text, NULL, 10);
		if (node >= 0 && node < CW_MAX_NODES)
			return CW_NODE_BIT(node);
	}
	return 0;
}

/* A VFIO device file stands for an IOMMU group, whose devices are all on one NUMA node. */
static uint64_t vfio_node(unsigned long group)
{
	char pattern[64];
	uint64_t mask;
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/sys/kernel/iommu_groups/%lu/devices/*", group);
	if (glob(pattern, 0, NULL, &found) != 0)
		return 0;
	mask = nearest_node(found.gl_pathv[0]);
	globfree(&found);
	return mask;
}

uint64_t cw_device_node_mask(const char *path, char type, int64_t major, int64_t minor)
{
	const char *group = cw_text_after(path, "/dev/vfio/");
	char link[96];

	if (group && *group >= '0' && *group <= '9')
		return vfio_node(strtoul(group, NULL, 10));
	snprintf(link, sizeof(link), "/sys/dev/%s/%" PRId64 ":%" PRId64,
		 type == 'b' ? "block" : "char", major, minor);
	return nearest_node(link);
}
