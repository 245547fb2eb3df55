#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/client.h"

static void print_result(FILE *out, const json_t *reply)
{
	fprintf(out, "%s has CPUs %s (%s)\n", CW_PRINTABLE(cw_json_text(reply, "name")),
		cw_json_text(reply, "cpus"),
		json_is_true(cw_json_at(reply, "exclusive")) ? "exclusive" : "shared");
}

int cw_command_resize(int argc, char **argv)
{
	const char *socket = NULL, *format = NULL, *cpus = NULL;
	const struct cw_option options[] = {
		{ "cpus", "QUANTITY", "the new request", .value = &cpus },
		CW_OPTION_OUTPUT(&format),
		CW_OPTION_SOCKET(&socket),
		{ 0 },
	};
	const struct cw_usage usage = {
		.synopsis = "resize [POD/]NAME --cpus QUANTITY [OPTION]...",
		.summary = "Resizes a workload of 'cpuwarden run' in place. "
			   "It keeps the CPUs that it\n"
			   "started with, and cannot go below them.",
		.examples = "  sudo cpuwarden resize db --cpus 4\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int first = cw_options_parse(&usage, argc, argv);
	struct cw_error error;
	int64_t milli;

	if (first <= 0)
		return CW_OPTIONS_EXIT(first);
	if (first != argc - 1 || !cpus || !cw_text_is_utf8(argv[first])) {
		cw_log_error("give one name and --cpus; see 'cpuwarden resize --help'");
		return CW_EXIT_USAGE;
	}
	if (cw_client_read_cpus(cpus, &milli, &error) < 0) {
		cw_log_error("%s", error.message);
		return CW_EXIT_USAGE;
	}
	return cw_client_call(socket,
			      json_pack("{ss ss sI}", "command", "resize", "name", argv[first],
					"cpu_milli", (json_int_t)milli),
			      format, print_result);
}
