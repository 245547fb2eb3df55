#include "report/status.h"

#include "cli/client.h"

int cw_command_status(int argc, char **argv)
{
	const char *socket = NULL, *format = NULL;
	const struct cw_option options[] = { CW_OPTION_OUTPUT(&format),
					     CW_OPTION_SOCKET(&socket),
					     { 0 } };
	const struct cw_usage usage = {
		.synopsis = "status [OPTION]...",
		.summary = "Shows the CPU pools, and each container with its CPUs.",
		.examples = "  sudo cpuwarden status\n"
			    "  sudo cpuwarden status -o json | jq '.containers[] | "
			    "select(.exclusive)'\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int r = cw_options_parse_only(&usage, argc, argv);

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	return cw_client_call(socket, json_pack("{ss}", "command", "status"), format,
			      cw_status_print);
}
