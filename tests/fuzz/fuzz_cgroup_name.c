/* The input is a runtime's cgroupsPath, and a path in the pod tree, and a child's name. */
#include "fuzz.h"

#include "cgroup/driver.h"
#include "kube/nri/nri.h"

#define CONTAINER_ID "c0ffee"

static const char *const trees[] = {
	[CW_DRIVER_CGROUPFS] = "/kubepods",
	[CW_DRIVER_SYSTEMD] = "/kubepods.slice",
};

static void check_round_trip(enum cw_driver driver, const struct cw_pod_path *parsed)
{
	char path[CW_CGROUP_PATH_SIZE];
	struct cw_pod_path again;

	if (cw_driver_pod_path(driver, "/", parsed->qos, parsed->pod_uid, path) < 0)
		return;
	REQUIRE(cw_driver_parse(driver, trees[driver], path, &again));
	REQUIRE(again.qos == parsed->qos && strcmp(again.pod_uid, parsed->pod_uid) == 0);
	REQUIRE(!again.container_id[0]);
}

static void check_path(enum cw_driver driver, const char *path)
{
	struct cw_pod_path parsed;

	if (!cw_driver_parse(driver, trees[driver], path, &parsed))
		return;
	REQUIRE(cw_cgroup_path_is_within(path, trees[driver]));
	REQUIRE(parsed.pod_uid[0] && !strchr(parsed.pod_uid, '/'));
	REQUIRE(cw_text_is_utf8(parsed.pod_uid));
	/* The id becomes part of the bundle's path. */
	REQUIRE(!parsed.container_id[strspn(parsed.container_id, "0123456789abcdef")]);
	check_round_trip(driver, &parsed);
}

/* Whatever a container names its children, none is a pod or a container. */
static void check_child(enum cw_driver driver, enum cw_qos qos, const char *name)
{
	char pod[CW_CGROUP_PATH_SIZE], container[CW_CGROUP_PATH_SIZE], child[CW_CGROUP_PATH_SIZE];
	struct cw_pod_path parsed;

	REQUIRE(cw_driver_pod_path(driver, "/", qos, "1-2", pod) == 0);
	REQUIRE(cw_driver_container_path(driver, pod, CONTAINER_ID, container) == 0);
	REQUIRE(cw_driver_parse(driver, trees[driver], container, &parsed));
	/* Cut short if need be, as by the kernel's tracepoints. */
	if (snprintf(child, sizeof(child), "%s/%s", container, name) > 0)
		REQUIRE(!cw_driver_parse(driver, trees[driver], child, &parsed));
}

static void check_cgroups_path(const char *given)
{
	char path[CW_CGROUP_PATH_SIZE], again[CW_CGROUP_PATH_SIZE], ended[CW_CGROUP_PATH_SIZE + 1];
	int r = cw_nri_cgroup_path(given, path, sizeof(path));

	if (r < 0) {
		REQUIRE(r == -EINVAL || r == -ENAMETOOLONG);
		return;
	}
	snprintf(ended, sizeof(ended), "%s/", path);
	REQUIRE(path[0] == '/' && !strstr(path, "//"));
	REQUIRE(!strstr(ended, "/../") && !strstr(ended, "/./"));
	REQUIRE(cw_nri_cgroup_path(path, again, sizeof(again)) == 0 && strcmp(path, again) == 0);
	check_path(CW_DRIVER_SYSTEMD, path);
}

void fuzz_one(char *input, size_t size)
{
	check_cgroups_path(input);
	for (enum cw_driver driver = 0; driver < CW_ARRAY_SIZE(trees); driver++) {
		check_path(driver, input);
		check_child(driver, size % (CW_QOS_GUARANTEED + 1), input);
	}
}
