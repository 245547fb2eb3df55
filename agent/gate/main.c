/*
 * The gate: an NRI plugin that the runtime launches. It refuses to create a container that is due
 * exclusive CPUs until the agent has given them. It runs on the host, so it is linked statically.
 */
#include <event2/event.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "base/log.h"
#include "base/store.h"
#include "gate/rules.h"

/* If the rules cannot be read, the gate lets everything through. */
static void create_container(void *rules_path, const struct cw_nri_container *container,
			     struct cw_nri_reply *reply)
{
	CW_AUTO_FREE char *text = NULL;
	json_auto_t *rules = NULL;
	struct cw_error error;
	size_t size;

	if (cw_file_read(AT_FDCWD, rules_path, CW_GATE_RULES_LIMIT, &text, &size) == 0 &&
	    cw_store_decode(text, size, CW_GATE_RULES_VERSION, &rules, &error) == 0 &&
	    cw_gate_holds(rules, container))
		cw_nri_reply_refuse(reply, "%s", cw_gate_explain(rules, rules_path).message);
}

static int serve(int fd, char *rules_path, struct cw_error *error)
{
	static const struct cw_nri_handlers handlers = { .create_container = create_container };
	struct event_base *base = event_base_new();
	struct cw_nri *nri = NULL;
	int r;

	if (!base)
		return cw_fail(error, cw_errno(), "cannot make an event loop: %m");
	r = cw_nri_new_launched(base, fd, &handlers, rules_path, &nri, error);
	if (r == 0 && event_base_dispatch(base) < 0)
		r = cw_fail(error, cw_errno(), "the event loop failed: %m");
	cw_nri_free(&nri);
	event_base_free(base);
	return r;
}

int main(CW_UNUSED int argc, char **argv)
{
	const char *descriptor = getenv("NRI_PLUGIN_SOCKET");
	char rules_path[PATH_MAX];
	struct cw_error error;

	if (!descriptor) {
		cw_log_error("this is an NRI plugin, which the agent installs and the container "
			     "runtime starts");
		return EXIT_FAILURE;
	}
	(void)signal(SIGPIPE, SIG_IGN);
	snprintf(rules_path, sizeof(rules_path), "%s" CW_GATE_RULES_SUFFIX, argv[0]);
	if (serve((int)strtol(descriptor, NULL, 10), rules_path, &error) == 0)
		return EXIT_SUCCESS;
	cw_log_error("%s", error.message);
	return EXIT_FAILURE;
}
