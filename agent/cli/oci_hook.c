/* Podman runs this before each container's program. Whatever happens, the container may start. */
#include <signal.h>

#include "base/json.h"
#include "cli/client.h"
#include "source/pin/hook.h"

/* An agent that hangs holds a start up for this long. */
#define FIRST_PATIENCE_SECONDS 3
/* Once the agent has answered: the time allowed for asking Podman and for the placement. */
#define PATIENCE_SECONDS 15

static void give_up(CW_UNUSED int signal)
{
	_exit(CW_EXIT_OK);
}

static bool tell_agent(const char *socket, const char *id, json_t *container)
{
	json_auto_t *request = json_pack("{ss ss sO*}", "command", "starting", "id", id,
					 "container", container),
		    *reply = NULL;

	return cw_control_ask(socket, request, &reply, &(struct cw_error){ "" }) == 0 &&
	       json_is_true(cw_json_at(reply, "unknown"));
}

int cw_command_oci_hook(int argc, char **argv)
{
	const char *socket = NULL;
	const struct cw_option options[] = { CW_OPTION_SOCKET(&socket), { 0 } };
	const struct cw_usage usage = {
		.synopsis = "oci-hook [OPTION]...",
		.summary = "Has the agent place a container before its program begins. Podman runs "
			   "it, with\nthe container's state on standard input.",
		.examples = "  cpuwarden oci-hook <state.json\n",
		.tables = (const struct cw_option *const[]){ options, NULL },
	};
	int r = cw_options_parse_only(&usage, argc, argv);
	json_auto_t *state = NULL, *container = NULL, *pod = NULL;

	if (r <= 0)
		return CW_OPTIONS_EXIT(r);
	(void)signal(SIGALRM, give_up);
	(void)alarm(FIRST_PATIENCE_SECONDS);
	state = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, NULL);
	if (!tell_agent(socket, cw_json_text(state, "id"), NULL))
		return CW_EXIT_OK;
	(void)alarm(PATIENCE_SECONDS);
	container = cw_hook_describe(cw_json_text(state, "id"));
	pod = cw_hook_describe_pod(container);
	if (pod && tell_agent(socket, cw_json_text(pod, "Id"), NULL))
		(void)tell_agent(socket, cw_json_text(pod, "Id"), pod);
	if (container)
		(void)tell_agent(socket, cw_json_text(state, "id"), container);
	return CW_EXIT_OK;
}
