/* What a command line reveals about where its work will run. */
#pragma once

#include "base/cpuset.h"
#include "base/text.h"

/* { 0 } says nothing. */
struct cw_command {
	/* Set if the command runs its program through taskset or numactl. */
	const char *launcher;
	struct cw_cpuset cpus;
	bool needs_all_cpus; /* the launcher fails if it cannot have one of them */
	struct cw_cpuset cpu_nodes, memory_nodes;

	/* Set if the command is only the client of a container engine. */
	const char *client;
	char target[CW_NAME_SIZE]; /* what to pin in its place, such as "docker/NAME" */

	bool keeps_container; /* the container stays in the command's cgroup, as with Quadlet */
	bool does_nothing;
};

/* `argv` ends with NULL. The words of a script, as after sh -c, count too. */
struct cw_command cw_command_read(char *const *argv);

/*
 * Like cw_command_read(), for a line with $NAME or ${NAME} in it. Each line of `variables` is
 * NAME=VALUE.
 */
struct cw_command cw_command_expand(const char *line, const char *variables);

/* What to pin in place of a program that is an engine's client, or NULL for any other. */
const char *cw_client_target(const char *program);
