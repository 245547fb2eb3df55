#include "source/pin/container_cgroup.h"

#include <string.h>
#include <sys/stat.h>

static const struct {
	enum cw_pin_kind engine;
	const char *prefix, *suffix;
} names[] = {
	{ CW_PIN_DOCKER, "docker-", ".scope" },
	{ CW_PIN_DOCKER, "", "" },
	{ CW_PIN_PODMAN, "libpod-", ".scope" },
	{ CW_PIN_PODMAN, "libpod-", "" },
	/* With --cgroups=split, as under Quadlet. */
	{ CW_PIN_PODMAN, "libpod-payload-", "" },
};

static bool has_id(const char *text, const char *suffix)
{
	const size_t length = CW_ENGINE_ID_SIZE - 1;

	return strspn(text, "0123456789abcdef") == length && strcmp(text + length, suffix) == 0;
}

/* A pod's cgroup is "SLICE-libpod_pod_ID.slice" (systemd driver) or "libpod_parent/ID". */
static const char *id_of_pod(const char *path)
{
	const char *name = basename(path), *mark = strstr(name, "-libpod_pod_");
	const char *parent = strstr(path, "/libpod_parent/");

	if (mark && has_id(mark + strlen("-libpod_pod_"), ".slice"))
		return mark + strlen("-libpod_pod_");
	return parent && parent + strlen("/libpod_parent/") == name && has_id(name, "") ? name
											: NULL;
}

bool cw_container_cgroup_is_pods(const char *path)
{
	return id_of_pod(path);
}

bool cw_container_cgroup_parse(enum cw_pin_kind engine, const char *path,
			       char id[CW_ENGINE_ID_SIZE])
{
	if (id_of_pod(path)) {
		(void)cw_text_copy(id, CW_ENGINE_ID_SIZE, id_of_pod(path));
		return engine == CW_PIN_PODMAN;
	}
	for (size_t i = 0; i < CW_ARRAY_SIZE(names); i++) {
		const char *rest = cw_text_after(basename(path), names[i].prefix);

		if (names[i].engine != engine || !rest || !has_id(rest, names[i].suffix))
			continue;
		(void)cw_text_copy(id, CW_ENGINE_ID_SIZE, rest);
		return true;
	}
	return false;
}

bool cw_container_cgroup_is_roots(const struct cw_hierarchy *hierarchy, const char *path)
{
	char above[CW_CGROUP_PATH_SIZE], id[CW_ENGINE_ID_SIZE];

	(void)cw_text_copy(above, sizeof(above), path);
	while (cw_cgroup_path_ascend(above)) {
		CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, above);
		struct stat status;

		if (fstat(fd, &status) < 0 || status.st_uid != 0 || (status.st_mode & S_IWOTH) ||
		    ((status.st_mode & S_IWGRP) && status.st_gid != 0))
			return false;
		for (enum cw_pin_kind engine = 0; engine < CW_PIN_KIND_COUNT; engine++)
			if (cw_container_cgroup_parse(engine, above, id) && !id_of_pod(above))
				return false;
	}
	return true;
}
