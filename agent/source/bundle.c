#include "source/bundle.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "cgroup/driver.h"
#include "kernel/device.h"

#define SIZE_LIMIT (16 * 1024 * 1024)

/* containerd's own; those of k3s and RKE2, MicroK8s and k0s; CRI-O's. */
static const char *const usual_state_dirs[] = {
	"/run/containerd",
	"/run/k3s/containerd",
	"/var/snap/microk8s/common/run/containerd",
	"/run/k0s/containerd",
	"/run/containers/storage",
};

/*
 * A runtime copies a pod's annotations into the bundle, and then sets its own keys over them. A pod
 * could forge another runtime's keys, so only those of the bundle's own runtime are trusted.
 */
static const struct runtime {
	const char *before_id, *after_id;
	const char *type, *namespace, *pod, *name;
} runtimes[] = {
	{ "io.containerd.runtime.v2.task/k8s.io", "config.json", "io.kubernetes.cri.container-type",
	  "io.kubernetes.cri.sandbox-namespace", "io.kubernetes.cri.sandbox-name",
	  "io.kubernetes.cri.container-name" },
	{ "overlay-containers", "userdata/config.json", "io.kubernetes.cri-o.ContainerType",
	  "io.kubernetes.pod.namespace", "io.kubernetes.pod.name", "io.kubernetes.container.name" },
};

static const struct runtime *const crio = &runtimes[1];

static bool has_user_namespace(const json_t *spec)
{
	const json_t *namespace;
	size_t i;

	json_array_foreach(cw_json_at(spec, "linux", "namespaces"), i, namespace)
		if (strcmp(cw_json_text(namespace, "type"), "user") == 0)
			return true;
	return false;
}

/*
 * The spec has no such field, so look for CAP_SYS_ADMIN and no masked paths. Any pod with a user
 * namespace may have both, so there they do not count.
 */
static bool is_privileged(const json_t *spec)
{
	const json_t *capability;
	size_t i;

	if (json_array_size(cw_json_at(spec, "linux", "maskedPaths")) > 0 ||
	    has_user_namespace(spec))
		return false;
	json_array_foreach(cw_json_at(spec, "process", "capabilities", "bounding"), i, capability)
		if (strcmp(json_string_value(capability) ?: "", "CAP_SYS_ADMIN") == 0)
			return true;
	return false;
}

/* 0 for anything that is missing or out of range. */
static int64_t number(const json_t *object, const char *key)
{
	double value = json_number_value(cw_json_at(object, key));

	return value > 0 && value < 0x1p62 ? (int64_t)value : 0;
}

static void add_devices(const json_t *spec, struct cw_container_info *info)
{
	const json_t *device;
	size_t i;

	json_array_foreach(cw_json_at(spec, "linux", "devices"), i, device)
		cw_demand_add_device(&info->demand,
				     cw_device_node_mask(cw_json_text(device, "path"),
							 *cw_json_text(device, "type"),
							 number(device, "major"),
							 number(device, "minor")));
}

/* Fails for a name that is too long, or that an embedded NUL would shorten into another name. */
static bool copy_name(char target[CW_NAME_SIZE], const json_t *notes, const char *key)
{
	return cw_text_copy(target, CW_NAME_SIZE, cw_json_text(notes, key)) &&
	       strlen(target) == json_string_length(cw_json_at(notes, key));
}

/* Only for CRI-O: containerd acts on none of these annotations. */
static void read_crio_signs(const json_t *notes, const json_t *cpu, struct cw_container_info *info,
			    struct cw_runtime_signs *signs)
{
	char mixed[CW_NAME_SIZE + 32];
	const json_t *value;
	const char *key;

	(void)cw_cpuset_parse(cw_json_text(cpu, "cpus"), &signs->cpus);
	json_object_foreach((json_t *)notes, key, value)
		signs->is_platform |= cw_text_after(key, CW_PLATFORM_ANNOTATION) != NULL;
	/* CRI-O drops this annotation unless the operator has allowed it. */
	snprintf(mixed, sizeof(mixed), "cpu-shared.crio.io/%s", info->identity.name);
	signs->has_foreign_cpuset = strcmp(cw_json_text(notes, mixed), "enable") == 0;
	signs->is_sandboxed =
		signs->is_pause &&
		cw_runtime_is_sandboxing(cw_json_text(notes, "io.kubernetes.cri-o.RuntimeHandler"));
}

static int interpret(const json_t *spec, const struct runtime *runtime,
		     struct cw_container_info *info, struct cw_runtime_signs *signs)
{
	const json_t *cpu = cw_json_at(spec, "linux", "resources", "cpu");
	const json_t *notes = cw_json_at(spec, "annotations");
	bool is_sandbox = strcmp(cw_json_text(notes, runtime->type), "sandbox") == 0;
	struct cw_identity identity = info->identity;

	if (is_sandbox)
		(void)cw_text_copy(identity.name, CW_NAME_SIZE, CW_PAUSE_NAME);
	else if (!copy_name(identity.name, notes, runtime->name) || !identity.name[0])
		return -EBADMSG;
	if (!copy_name(identity.pod, notes, runtime->pod) ||
	    !copy_name(identity.namespace, notes, runtime->namespace))
		return -EBADMSG;
	info->identity = identity;
	/* Under CRI-O a pod's annotations can override its sandbox's type, but not this name. */
	signs->is_pause = strcmp(identity.name, CW_PAUSE_NAME) == 0;
	info->may_move_tasks = is_privileged(spec);
	info->demand.tuning = cw_tuning_of_object(notes, identity.name);
	if (runtime == crio)
		read_crio_signs(notes, cpu, info, signs);
	cw_demand_add_memory(&info->demand, cw_json_text(cpu, "mems"));
	/* A privileged container has every device, which says nothing about the ones it uses. */
	if (!info->may_move_tasks)
		add_devices(spec, info);
	if (!signs->is_pause)
		info->demand.cpu_milli = cw_driver_request(
			number(cpu, "shares"), number(cpu, "quota"), number(cpu, "period"));
	if (runtime == crio && cw_crio_runs_hooks(info))
		info->managers_tuning =
			cw_tuning_of_crio(cw_annotation_in_object, notes, identity.name);
	return 0;
}

static int read_one(const char *state_dir, const struct runtime *runtime, const char *id,
		    struct cw_container_info *info, struct cw_runtime_signs *signs)
{
	CW_AUTO_FREE char *text = NULL;
	json_auto_t *spec = NULL;
	CW_AUTO_CLOSE int fd = -1;
	char path[PATH_MAX];
	struct stat status;
	size_t size;
	int r;

	snprintf(path, sizeof(path), "%s/%s/%s/%s", state_dir, runtime->before_id, id,
		 runtime->after_id);
	fd = cw_file_open(AT_FDCWD, CW_HOST_PATH(path), O_RDONLY);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return cw_errno();
	r = cw_file_read_fd(fd, SIZE_LIMIT, &text, &size);
	if (r < 0)
		return r;
	/* Resource limits can be 2^64 - 1, which does not fit in a jansson integer. */
	r = cw_json_parse(text, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &spec, NULL);
	if (r < 0)
		return r;
	info->created = status.st_mtim.tv_sec * (int64_t)CW_SECOND + status.st_mtim.tv_nsec;
	return interpret(spec, runtime, info, signs);
}

/* Returns the directory that has the bundle of `id`. An empty `id` matches any bundle. */
static const char *locate(const char *state_dir, const char *id, const struct runtime **runtime)
{
	const char *const *dirs = state_dir ? &state_dir : usual_state_dirs;
	size_t dir_count = state_dir ? 1 : CW_ARRAY_SIZE(usual_state_dirs);
	char path[PATH_MAX];

	for (size_t i = 0; i < dir_count; i++) {
		for (size_t j = 0; j < CW_ARRAY_SIZE(runtimes); j++) {
			*runtime = &runtimes[j];
			snprintf(path, sizeof(path), "%s/%s/%s", dirs[i], runtimes[j].before_id,
				 id);
			if (cw_file_exists(CW_HOST_PATH(path)))
				return dirs[i];
		}
	}
	return NULL;
}

static bool has_sandboxing_shim(const char *state_dir, const struct runtime *runtime,
				const char *id)
{
	CW_AUTO_FREE char *shim = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s/%s/shim-binary-path", state_dir, runtime->before_id,
		 id);
	return cw_file_read(AT_FDCWD, CW_HOST_PATH(path), PATH_MAX, &shim, NULL) == 0 &&
	       cw_runtime_is_sandboxing(basename(shim));
}

int cw_bundle_read(const char *state_dir, const char *id, struct cw_container_info *info,
		   struct cw_runtime_signs *signs)
{
	const struct runtime *runtime;
	const char *found = locate(state_dir, id, &runtime);
	int r = found ? read_one(found, runtime, id, info, signs) : -ENOENT;

	if (r == 0 && signs->is_pause)
		signs->is_sandboxed |= has_sandboxing_shim(found, runtime, id);
	return r;
}

bool cw_bundle_is_sandboxed(const char *state_dir, const char *sandbox_id)
{
	const struct runtime *runtime;
	const char *found = locate(state_dir, sandbox_id, &runtime);

	return found && has_sandboxing_shim(found, runtime, sandbox_id);
}

const char *cw_bundle_find_state_dir(const char *state_dir)
{
	return locate(state_dir, "", &(const struct runtime *){ NULL });
}
