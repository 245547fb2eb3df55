#include "fuzz.h"

#include "base/json.h"
#include "source/bundle.h"

#define POD_UID "from-the-path"

static const struct runtime {
	const char *id, *file, *namespace_key;
} runtimes[] = {
	{ "c0", "io.containerd.runtime.v2.task/k8s.io/c0/config.json",
	  "io.kubernetes.cri.sandbox-namespace" },
	{ "c1", "overlay-containers/c1/userdata/config.json", "io.kubernetes.pod.namespace" },
};

/* The namespace carries rights, so it must be the whole of what that runtime wrote. */
static void check_namespace(const struct runtime *runtime, const char *input, size_t size,
			    const char *namespace)
{
	json_auto_t *spec = json_loadb(input, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, NULL);
	const json_t *stated = cw_json_at(spec, "annotations", runtime->namespace_key);

	REQUIRE(strlen(namespace) == json_string_length(stated));
	REQUIRE(strcmp(namespace, json_string_value(stated) ?: "") == 0);
}

static void check_bundle(const struct runtime *runtime, const char *input, size_t size)
{
	struct cw_container_info info = { .identity.pod_uid = POD_UID, .qos = CW_QOS_BURSTABLE };
	struct cw_runtime_signs signs = { 0 };
	const struct cw_identity *identity = &info.identity;
	int r;

	(void)fuzz_write(runtime->file, input, size);
	r = cw_bundle_read(fuzz_folder(), runtime->id, &info, &signs);
	REQUIRE(strcmp(identity->pod_uid, POD_UID) == 0 && info.qos == CW_QOS_BURSTABLE);
	REQUIRE(!info.may_use_reserved && !info.cgroup[0]);
	if (r < 0) {
		REQUIRE(r == -EBADMSG);
		REQUIRE(!identity->namespace[0] && !info.demand.cpu_milli && !info.may_move_tasks);
		return;
	}
	REQUIRE(identity->name[0] && cw_text_is_utf8(CW_FULL_NAME(identity)));
	REQUIRE(signs.is_pause == (strcmp(identity->name, CW_PAUSE_NAME) == 0));
	REQUIRE(signs.is_pause ? info.demand.cpu_milli == 0 : info.demand.cpu_milli >= 0);
	REQUIRE(info.demand.device_count <= CW_MAX_DEVICES);
	check_namespace(runtime, input, size, identity->namespace);
}

void fuzz_one(char *input, size_t size)
{
	for (size_t i = 0; i < CW_ARRAY_SIZE(runtimes); i++)
		check_bundle(&runtimes[i], input, size);
}
