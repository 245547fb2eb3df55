#include "cli/client.h"

#include "base/json.h"
#include "base/log.h"
#include "base/quantity.h"
#include "source/run/run.h"

int cw_client_read_cpus(const char *text, int64_t *milli, struct cw_error *error)
{
	if (cw_quantity_parse_milli(text, milli) < 0 || *milli < 1 || *milli > CW_RUN_MAX_MILLI)
		return cw_fail(
			error, -EINVAL,
			"--cpus cannot be '%s'; give a quantity from 1m to %d, such as 2 or 500m",
			text, CW_MAX_CPUS);
	return 0;
}

void cw_client_warn(const json_t *reply)
{
	const json_t *warning;
	size_t i;

	json_array_foreach(cw_json_at(reply, "warnings"), i, warning)
		cw_log_warning("%s", json_string_value(warning) ?: "");
}

void cw_client_print_json(const json_t *value)
{
	(void)json_dumpf(value, stdout, CW_JSON_LINE);
	putchar('\n');
}

int cw_client_call(const char *socket, json_t *request, const char *format,
		   void (*print)(FILE *out, const json_t *reply))
{
	json_auto_t *owned = request, *reply = NULL;
	struct cw_error error;
	bool wants_json;

	if (cw_options_wants_json(format, &wants_json) < 0)
		return CW_EXIT_USAGE;
	if (cw_control_ask(socket, owned, &reply, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_FAILURE;
	}
	if (print && !json_object_size(reply)) {
		cw_log_error("the agent gave up waiting, and has changed nothing; see its log");
		return CW_EXIT_FAILURE;
	}
	cw_client_warn(reply);
	if (wants_json)
		cw_client_print_json(reply);
	else if (print)
		print(stdout, reply);
	return CW_EXIT_OK;
}
