/* What a unit's command line says of where its work will run. */
#include "support/scratch.h"

#include "model/command.h"

static struct cw_error describe(const char *line)
{
	struct cw_command command = cw_command_read((char *[]){ (char *)line, NULL });
	struct cw_error text = { "" };

	if (command.launcher)
		cw_error_format(&text, "%s %s%s/%s/%s", command.launcher, CW_CPULIST(&command.cpus),
				command.needs_all_cpus ? "!" : "", CW_CPULIST(&command.cpu_nodes),
				CW_CPULIST(&command.memory_nodes));
	if (command.client || command.keeps_container || command.does_nothing)
		cw_error_format(&text, "%s%s", text.message,
				command.client         ? command.target
				: command.does_nothing ? "nothing"
						       : "keeps");
	return text;
}

static void test_commands(CW_UNUSED void **state)
{
	static const char *const rows[][2] = {
		{ "/usr/bin/redis-server -c 3", "" },
		{ "/usr/bin/taskset -c 2,4-5 poller", "taskset 2,4-5//" },
		{ "taskset --cpu-list 6 poller", "taskset 6//" },
		{ "taskset -ac 6 poller", "taskset 6//" },
		{ "taskset 0x30 poller", "taskset 4-5//" },
		{ "taskset c poller", "taskset 2-3//" },
		{ "taskset -c $CPUS poller", "taskset //" },
		{ "taskset -pc 3 1234", "" },
		{ "chrt -f 80 taskset -c 3 poller", "taskset 3//" },
		{ "sh -c 'cd /srv; exec taskset -c 3 poller'", "taskset 3//" },
		{ "numactl --cpunodebind=1 --membind=0 db", "numactl /1/0" },
		{ "numactl -N1 -m 1 db -C 3", "numactl /1/1" },
		{ "numactl --interleave all --physcpubind 4-5 db", "numactl 4-5!//" },
		{ "numactl --preferred-many=0-1 db", "numactl //0-1" },
		{ "numactl -C", "numactl //" },
		{ "/usr/bin/docker run --rm --name db postgres", "docker/db" },
		{ "docker run --name=db postgres", "docker/db" },
		{ "podman start -a feed", "podman/feed" },
		{ "docker compose up", "docker/NAME" },
		{ "nerdctl run --name db postgres", "cgroup/PATH" },
		{ "podman run --cgroups=split --name db postgres", "keeps" },
		{ "docker run --name db postgres numactl -C 2 postgres", "docker/db" },
		{ "cpuwarden run --cpuset 2 -- taskset -c 2 poller", "" },
		{ "podman system service", "" },
		{ "/bin/true", "nothing" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		if (strcmp(describe(rows[i][0]).message, rows[i][1]) != 0)
			fail_msg("'%s' gave '%s'", rows[i][0], describe(rows[i][0]).message);
}

static void test_variables(CW_UNUSED void **state)
{
	static const char *const rows[][3] = {
		{ "taskset -c ${CPUS} poller", "CPUS=2\n", "2" },
		{ "taskset -c $CPUS poller", "CPUS=1\nCPUS=\"2-3\"\r\nCPUS_TOO=4\n", "2-3" },
		{ "taskset -c ${A}-${B} poller", "B=5\nA=4", "4-5" },
		{ "numactl $OPTIONS db", "OPTIONS='-C 6 -m 1'\n", "6" },
		{ "taskset -c $CPUS poller $", "CPU=2\n", "" },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		const struct cw_command command = cw_command_expand(rows[i][0], rows[i][1]);

		assert_string_equal(CW_CPULIST(&command.cpus), rows[i][2]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_commands),
					    cmocka_unit_test(test_variables) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
