#include "source/run/request.h"

#include <string.h>

#include "base/json.h"

int cw_control_read_run(const json_t *request, struct cw_run_request *run,
			uint64_t devices[CW_MAX_DEVICES], struct cw_error *error)
{
	bool is_resize = strcmp(cw_json_text(request, "command"), "resize") == 0;
	json_int_t qos = json_integer_value(cw_json_at(request, "qos"));
	const json_t *nodes = cw_json_at(request, "device_nodes");
	const json_t *cpuset = cw_json_at(request, "cpuset");

	*run = (struct cw_run_request){
		.pod = cw_json_text(request, "pod"),
		.name = cw_json_text(request, "name"),
		.qos = (enum cw_qos)qos,
		.cpu_milli = json_integer_value(cw_json_at(request, "cpu_milli")),
		.memory = json_integer_value(cw_json_at(request, "memory")),
		.device_nodes = devices,
		.device_count = json_array_size(nodes),
		.in_real_time = json_is_true(cw_json_at(request, "realtime")),
	};
	if (cpuset && cw_json_to_cpuset(cpuset, &run->cpuset) == 0)
		run->cpu_milli = cw_cpuset_count(&run->cpuset) * INT64_C(1000);
	if (qos < 0 || qos > CW_QOS_GUARANTEED || run->memory < 0 || run->cpu_milli < is_resize ||
	    run->cpu_milli > CW_RUN_MAX_MILLI || run->device_count > CW_MAX_DEVICES)
		return cw_fail(error, -EINVAL,
			       "the request is malformed; use this release's client");
	for (size_t i = 0; i < run->device_count; i++)
		devices[i] = (uint64_t)json_integer_value(json_array_get(nodes, i));
	return cw_tuning_from_json(cw_json_at(request, "tuning"), &run->tuning, error);
}
