#include <string.h>

#include "base/log.h"
#include "cli/command.h"

#define VERSION "0.2.0"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "agent", cw_command_agent, "allocate CPUs, watch, repair and serve metrics" },
	{ "pin", cw_command_pin, "give CPUs to a unit, a container or a cgroup" },
	{ "unpin", cw_command_unpin, "take them back" },
	{ "reload", cw_command_reload, "read the files that declare pins again" },
	{ "run", cw_command_run, "run a command as a container of the agent" },
	{ "resize", cw_command_resize, "change the CPUs of such a container in place" },
	{ "status", cw_command_status, "show who owns each CPU" },
	{ "top", cw_command_top, "show owners, load and stolen time, live" },
	{ "events", cw_command_events, "show what went wrong, and who did it" },
	{ "why", cw_command_why, "say where a workload's time went" },
	{ "audit", cw_command_audit, "say whether the exclusive CPUs are fit for low latency" },
	{ "pause", cw_command_pause, "stop all writes on this node" },
	{ "resume", cw_command_pause, "start them again" },
	{ "check", cw_command_check, "say whether this node can run the agent" },
	{ "uninstall", cw_command_uninstall, "put back all that the agent changed" },
	{ "plan", cw_command_plan, "say what a node would do with some pods" },
	{ "oci-hook", cw_command_oci_hook, "place a container as it starts; Podman runs this" },
};

static int print_help(void)
{
	puts("Usage: cpuwarden COMMAND [OPTION]...\n\n"
	     "Gives containers whole CPUs, and keeps them there.\n\nCommands:");
	for (size_t i = 0; i < CW_ARRAY_SIZE(commands); i++)
		printf("  %-10s %s\n", commands[i].name, commands[i].summary);
	puts("\n'cpuwarden COMMAND --help' shows a command's options, "
	     "and 'cpuwarden --version' the\n"
	     "release.\n\nExamples:\n"
	     "  sudo cpuwarden check\n"
	     "  sudo cpuwarden agent\n"
	     "  sudo cpuwarden pin unit/redis-server --cpus 2\n"
	     "  sudo cpuwarden run --cpus 2 --name db -- postgres\n"
	     "  sudo cpuwarden events --follow");
	return CW_EXIT_OK;
}

static int dispatch(int argc, char **argv)
{
	if (argc < 1) {
		cw_log_error("no command given; see 'cpuwarden --help'");
		return CW_EXIT_USAGE;
	}
	if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
		return print_help();
	if (strcmp(argv[0], "--version") == 0) {
		puts("cpuwarden " VERSION);
		return CW_EXIT_OK;
	}
	for (size_t i = 0; i < CW_ARRAY_SIZE(commands); i++)
		if (strcmp(argv[0], commands[i].name) == 0)
			return commands[i].run(argc, argv);
	cw_log_error("unknown command '%s'; see 'cpuwarden --help'", argv[0]);
	return CW_EXIT_USAGE;
}

int main(int argc, char **argv)
{
	int status;

	cw_log_detect_journal();
	status = dispatch(argc - 1, argv + 1);
	if (fflush(stdout) != 0 || ferror(stdout)) {
		cw_log_error("cannot write the output: %s", strerror(errno));
		return CW_EXIT_FAILURE;
	}
	return status;
}
