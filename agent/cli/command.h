/* The commands. Each gets its own name as argv[0] and returns the exit status. */
#pragma once

enum cw_exit {
	CW_EXIT_OK = 0,
	CW_EXIT_FAILURE = 1, /* or a refusal */
	CW_EXIT_USAGE = 2,   /* or bad input */
};

int cw_command_agent(int argc, char **argv);
int cw_command_audit(int argc, char **argv);
int cw_command_check(int argc, char **argv);
int cw_command_events(int argc, char **argv);
int cw_command_oci_hook(int argc, char **argv);
int cw_command_pause(int argc, char **argv);
int cw_command_pin(int argc, char **argv);
int cw_command_unpin(int argc, char **argv);
int cw_command_reload(int argc, char **argv);
int cw_command_uninstall(int argc, char **argv);
int cw_command_plan(int argc, char **argv);
int cw_command_resize(int argc, char **argv);
int cw_command_run(int argc, char **argv);
int cw_command_status(int argc, char **argv);
int cw_command_top(int argc, char **argv);
int cw_command_why(int argc, char **argv);
