/* `pause` and `resume`, which differ only in their name. */
#include "cli/client.h"

int cw_command_pause(int argc, char **argv)
{
	const char *socket = NULL;
	const struct cw_option options[] = { CW_OPTION_SOCKET(&socket), { 0 } };
	const struct cw_usage usage = {
		.synopsis = "pause|resume [OPTION]...",
		.summary = "Stops the agent's writes on this node, or starts them again. "
			   "A paused agent\n"
			   "still reports, and stays paused when it is restarted.",
		.examples = "  sudo cpuwarden pause\n  sudo cpuwarden resume\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int r = cw_options_parse_only(&usage, argc, argv);

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	return cw_client_call(socket, json_pack("{ss}", "command", argv[0]), NULL, NULL);
}
