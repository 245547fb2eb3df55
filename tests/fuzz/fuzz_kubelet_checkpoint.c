#include "fuzz.h"

#include "kube/kubelet_checkpoint.h"

void fuzz_one(char *input, size_t size)
{
	CW_AUTO(cw_kubelet_checkpoint_clear) struct cw_kubelet_checkpoint checkpoint = { 0 };
	const char *path = fuzz_write("cpu_manager_state", input, size);
	struct cw_error error = { "" };

	if (fuzz_refused(cw_kubelet_checkpoint_read(path, &checkpoint, &error), &error)) {
		REQUIRE(cw_text_after(error.message, path));
		REQUIRE(!checkpoint.assignments);
		return;
	}
	for (size_t i = 0; i < checkpoint.count; i++) {
		const struct cw_assignment *each = &checkpoint.assignments[i];

		REQUIRE(cw_text_is_utf8(each->pod_uid) && cw_text_is_utf8(each->container));
		REQUIRE(!cw_cpuset_is_empty(&each->promised));
		REQUIRE(cw_cpuset_is_subset(&each->promised, &each->cpus));
		REQUIRE(!cw_cpuset_overlaps(&each->cpus, &checkpoint.shared));
	}
}
