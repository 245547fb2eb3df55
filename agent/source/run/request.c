#include "source/run/request.h"

#include <string.h>

#include "base/json.h"

/* The first words of the command line are enough, since a launcher comes before the program. */
static void read_own_choices(const json_t *request, struct cw_unit_cpus *own)
{
	char *argv[CW_RUN_MAX_WORDS + 1] = { NULL };

	for (size_t i = 0; i < CW_RUN_MAX_WORDS; i++)
		argv[i] = (char *)json_string_value(json_array_get(cw_json_at(request, "argv"), i));
	own->command = cw_command_read(argv);
	(void)cw_json_to_cpuset(cw_json_at(request, "memory_nodes"), &own->memory_nodes);
}

int cw_control_read_run(const json_t *request, struct cw_run_request *run, struct cw_error *error)
{
	bool is_resize = strcmp(cw_json_text(request, "command"), "resize") == 0;
	json_int_t qos = json_integer_value(cw_json_at(request, "qos"));
	struct cw_demand *demand = &run->demand;
	int r;

	*run = (struct cw_run_request){
		.pod = cw_json_text(request, "pod"),
		.name = cw_json_text(request, "name"),
		.qos = (enum cw_qos)qos,
		.memory = json_integer_value(cw_json_at(request, "memory")),
		.in_real_time = json_is_true(cw_json_at(request, "realtime")),
	};
	read_own_choices(request, &run->own);
	r = cw_demand_from_json(request, CW_AMOUNT_MILLI, demand, error);
	if (r < 0)
		return cw_fail(error, r, "the request is malformed: %s", error->message);
	if (!cw_cpuset_is_empty(&demand->cpuset))
		demand->cpu_milli = cw_cpuset_count(&demand->cpuset) * INT64_C(1000);
	if (qos < 0 || qos > CW_QOS_GUARANTEED || run->memory < 0 || demand->cpu_milli < is_resize)
		return cw_fail(error, -EINVAL,
			       "the request is malformed; use this release's client");
	return 0;
}
