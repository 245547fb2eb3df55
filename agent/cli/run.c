/*
 * The agent moves this very process into the new container, and the process then executes the
 * command. So stdio, signals and the exit status are the command's own, and no wrapper process
 * remains.
 */
#include "source/run/run.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sched.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "base/quantity.h"
#include "cgroup/owned_cgroup.h"
#include "cli/client.h"
#include "cli/run_advice.h"
#include "cli/tuning_flags.h"
#include "kernel/choices.h"
#include "kernel/hwloc.h"
#include "model/pin.h"
#include "model/shield.h"

/* As env(1) has them. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_EXECUTE = 126,
	EXIT_NOT_FOUND = 127
};

/* With less, the kernel kills the command before it starts. */
#define MIN_MEMORY (1024 * 1024)

struct run_flags {
	const char *cpus, *cpuset, *memory, *qos, *pod, *name, *user, *socket, *realtime, *force;
	const char **devices;
	size_t device_count;
	bool in_real_time;
	struct cw_tuning_flags tuning;
};

struct credentials {
	uid_t uid;
	gid_t gid;
	char name[CW_NAME_SIZE]; /* empty for an id with no account */
};

static int read_qos(const struct run_flags *flags, enum cw_qos *qos, struct cw_error *error)
{
	bool has_request = flags->cpus || flags->cpuset;

	if (!flags->qos) {
		*qos = has_request ? CW_QOS_GUARANTEED : CW_QOS_BEST_EFFORT;
		return 0;
	}
	for (*qos = CW_QOS_BEST_EFFORT; strcasecmp(flags->qos, cw_qos_name(*qos)) != 0; (*qos)++)
		if (*qos == CW_QOS_GUARANTEED)
			return cw_fail(
				error, -EINVAL,
				"--qos cannot be '%s'; use guaranteed, burstable or besteffort",
				flags->qos);
	if (*qos != CW_QOS_GUARANTEED && flags->cpuset)
		return cw_fail(error, -EINVAL,
			       "only a Guaranteed container has CPUs of its own; drop --qos or "
			       "--cpuset");
	if (*qos == CW_QOS_GUARANTEED && !has_request)
		return cw_fail(error, -EINVAL, "a Guaranteed container has a request; add --cpus");
	if (*qos == CW_QOS_BEST_EFFORT && flags->cpus)
		return cw_fail(error, -EINVAL,
			       "a BestEffort container has no request; drop --cpus");
	return 0;
}

static int add_devices(const struct run_flags *flags, json_t *nodes, struct cw_error *error)
{
	if (flags->device_count > CW_MAX_DEVICES)
		return cw_fail(error, -E2BIG, "give --device at most %d times", CW_MAX_DEVICES);
	for (size_t i = 0; i < flags->device_count; i++) {
		uint64_t near;
		int r = cw_hwloc_device_nodes(NULL, flags->devices[i], &near, error);

		if (r < 0)
			return r;
		if (json_array_append_new(nodes, json_integer((json_int_t)near)) < 0)
			return cw_fail_oom(error);
	}
	return 0;
}

static bool is_real_time(void)
{
	int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;

	return policy == SCHED_FIFO || policy == SCHED_RR;
}

/* A word that is too long or not UTF-8 cannot be a launcher's argument, and ends the list. */
static int add_own_choices(json_t *request, char **argv)
{
	struct cw_cpuset nodes = cw_process_memory_nodes(getpid());
	json_t *words = json_array();

	for (size_t i = 0; i < CW_RUN_MAX_WORDS && argv[i] && strlen(argv[i]) < 512; i++)
		if (json_array_append_new(words, json_string(argv[i])) < 0)
			break;
	return json_object_update_new(request, json_pack("{so so}", "argv", words, "memory_nodes",
							 cw_json_from_cpuset(&nodes)));
}

static int build_request(const struct run_flags *flags, char **argv, json_t **request,
			 struct cw_error *error)
{
	const char *program = argv[0];
	char command[CW_NAME_SIZE - 16], unique[CW_NAME_SIZE];
	json_auto_t *nodes = json_array();
	int64_t milli = 0, memory = 0;
	struct cw_pin_spec named = { 0 };
	enum cw_qos qos;
	int r = read_qos(flags, &qos, error);

	if (r == 0)
		r = cw_tuning_flags_read(&flags->tuning, &named.demand.tuning, error);
	if (r == 0)
		r = cw_pin_spec_read_force(&named, "--", flags->force, error);
	if (r == 0 && flags->cpuset)
		r = cw_pin_spec_read_cpus(&named, "--", flags->cpus, flags->cpuset, error);
	else if (r == 0 && flags->cpus)
		r = cw_client_read_cpus(flags->cpus, &milli, error);
	if (r == 0 && flags->memory &&
	    (cw_quantity_parse(flags->memory, &memory) < 0 || memory < MIN_MEMORY))
		r = cw_fail(error, -EINVAL,
			    "--memory cannot be '%s'; give 1Mi or more, such as 512Mi",
			    flags->memory);
	if (r == 0)
		r = add_devices(flags, nodes, error);
	if (r < 0)
		return r;

	cw_text_escape(command, sizeof(command), *basename(program) ? basename(program) : "main");
	snprintf(unique, sizeof(unique), "%s-%d", command, getpid());
	*request = json_pack("{ss ss ss si sI ss* sI sO sb so*}", "command", "run", "pod",
			     flags->pod ?: flags->name ?: unique, "name", flags->name ?: command, "qos",
			     qos, "cpu_milli", (json_int_t)milli, "cpuset", flags->cpuset ? CW_CPULIST(&named.demand.cpuset) : NULL, "memory", (json_int_t)memory,
			     "device_nodes", nodes, "realtime", flags->in_real_time || is_real_time(), "tuning",
 cw_tuning_is_empty(&named.demand.tuning) ? NULL : cw_tuning_to_json(&named.demand.tuning));
	if (!*request)
		return cw_fail(error, -EINVAL, "--pod and --name must be UTF-8");
	if (json_object_set_new(*request, "force", json_boolean(named.demand.is_forced)) < 0 ||
	    add_own_choices(*request, argv) < 0)
		return cw_fail_oom(error);
	return 0;
}

static bool read_id(const char *text, unsigned int *id)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	*id = (unsigned int)number;
	return *text >= '0' && *text <= '9' && !*end && number < UINT_MAX;
}

static int look_up(const char *given, struct credentials *credentials, struct cw_error *error)
{
	CW_AUTO_FREE char *user = strdup(given);
	const struct passwd *account;
	const struct group *group;
	char *group_name = user;
	bool is_id;

	if (!user)
		return cw_fail_oom(error);
	(void)strsep(&group_name, ":");
	is_id = read_id(user, &credentials->uid);
	account = is_id ? getpwuid(credentials->uid) : getpwnam(user);
	if (!account && !is_id)
		return cw_fail(error, -EINVAL, "there is no user '%s'; give --user a name or an id",
			       user);
	credentials->uid = account ? account->pw_uid : credentials->uid;
	credentials->gid = account ? account->pw_gid : credentials->uid;
	(void)cw_text_copy(credentials->name, CW_NAME_SIZE, account ? account->pw_name : "");
	if (!group_name || read_id(group_name, &credentials->gid))
		return 0;

	group = getgrnam(group_name);
	if (!group)
		return cw_fail(error, -EINVAL, "there is no group '%s'; give a name or an id",
			       group_name);
	credentials->gid = group->gr_gid;
	return 0;
}

static int become(const struct credentials *credentials, struct cw_error *error)
{
	int r = credentials->name[0] ? initgroups(credentials->name, credentials->gid)
				     : setgroups(0, NULL);

	if (r < 0)
		return cw_fail(error, cw_errno(),
			       "cannot set the supplementary groups of user %u: %m",
			       credentials->uid);
	if (setgid(credentials->gid) < 0)
		return cw_fail(error, cw_errno(), "cannot change to group %u: %m",
			       credentials->gid);
	if (setuid(credentials->uid) < 0)
		return cw_fail(error, cw_errno(), "cannot become user %u: %m", credentials->uid);
	return 0;
}

/* Only on a terminal: in a script, standard error belongs to the command. */
static void mention_limits(const json_t *reply)
{
	if (!json_is_true(cw_json_at(reply, "exclusive")) || !isatty(STDERR_FILENO))
		return;
	if (json_is_false(cw_json_at(reply, "shielded")))
		cw_log_info(CW_SHIELD_ADVICE, cw_json_text(reply, "cpus"));
	if (json_is_true(cw_json_at(reply, "realtime_denied")))
		cw_log_info(CW_REAL_TIME_ADVICE);
}

/*
 * Only an owner gets the variables, since the shared pool changes. Inherited values are unset, so
 * that they are not mistaken for the container's own.
 */
static int export_cpus(const json_t *reply, struct cw_error *error)
{
	struct cw_owner_cpus cpus = { 0 };
	struct cw_variable variables[CW_VARIABLE_COUNT];

	if (json_is_true(cw_json_at(reply, "exclusive")))
		cpus = cw_owner_cpus_from_json(reply);
	cw_owner_cpus_variables(&cpus, variables);
	for (const struct cw_variable *each = variables; each < variables + CW_VARIABLE_COUNT;
	     each++)
		if (cw_cpuset_is_empty(&each->cpus)
			    ? unsetenv(each->name)
			    : setenv(each->name, CW_CPULIST(&each->cpus), true))
			return cw_fail_oom(error);
	return 0;
}

static int enter_container(const struct run_flags *flags, char **argv, struct cw_error *error)
{
	struct credentials credentials = { 0 };
	json_auto_t *request = NULL, *reply = NULL;
	int r = build_request(flags, argv, &request, error);

	if (r == 0 && flags->user)
		r = look_up(flags->user, &credentials, error);
	if (r < 0)
		return r;
	/* Warn while this process is still in the service, so that the unit's journal gets it. */
	cw_run_advise(argv[0], flags->cpus, flags->cpuset);
	r = cw_control_ask(flags->socket, request, &reply, error);
	if (r == 0 && flags->cpuset &&
	    !json_equal(cw_json_at(request, "cpuset"), cw_json_at(reply, "cpus")))
		r = cw_fail(error, -EOPNOTSUPP, "this agent does not know --cpuset; upgrade it");
	if (r == 0 && cw_json_at(request, "tuning") && !cw_json_at(reply, "mixed_cpus"))
		r = cw_fail(error, -EOPNOTSUPP, "this agent knows no tuning options; upgrade it");
	if (r == 0)
		r = export_cpus(reply, error);
	if (r < 0)
		return r;
	cw_client_warn(reply);
	mention_limits(reply);
	return flags->user ? become(&credentials, error) : 0;
}

int cw_command_run(int argc, char **argv)
{
	CW_AUTO_FREE const char **devices = calloc((size_t)argc, sizeof(*devices));
	struct run_flags flags = { .devices = devices };
	const struct cw_option options[] = {
		{ "cpus", "QUANTITY", "2 is exclusive, 500m shared; none is BestEffort",
		  .value = &flags.cpus },
		{ "cpuset", "LIST", "exactly these CPUs, such as 2-3", .value = &flags.cpuset },
		{ "memory", "QUANTITY", "a memory limit, such as 512Mi", .value = &flags.memory },
		{ "qos", "CLASS", "guaranteed, burstable or besteffort", .value = &flags.qos },
		{ "pod", "NAME", "the pod to make or join", .value = &flags.pod },
		{ "name", "NAME", "the container's name", .value = &flags.name },
		{ "device", "DEVICE", "a PCI address or interface to stay near; may repeat",
		  devices, .count = &flags.device_count },
		{ "user", "USER[:GROUP]", "whom to run it as", .value = &flags.user },
		{ "realtime", NULL, "it is to use SCHED_FIFO or SCHED_RR",
		  .value = &flags.realtime },
		CW_OPTION_FORCE(&flags.force),
		CW_OPTION_SOCKET(&flags.socket),
		{ 0 },
	};
	const struct cw_usage usage = {
		.synopsis = "run [OPTION]... -- COMMAND [ARGUMENT]...",
		.summary = "Runs a command as a container of the agent, placed before its first\n"
			   "instruction. The exit status is the command's, or 125 if run fails.",
		.examples = "  sudo cpuwarden run --cpus 2 --name db -- postgres\n"
			    "  sudo cpuwarden run --cpus 500m --user nobody -- make\n",
		.tables = (const struct cw_option *const[]){ options,
							     cw_tuning_flags_init(&flags.tuning),
							     NULL },
		.takes_command = true,
	};
	int first = devices ? cw_options_parse(&usage, argc, argv) : -ENOMEM;
	struct cw_error error;
	int cause;

	if (first <= 0)
		return first < 0 ? EXIT_OWN_FAILURE : CW_EXIT_OK;
	if (cw_options_read_switch("realtime", flags.realtime, &flags.in_real_time) < 0)
		return EXIT_OWN_FAILURE;
	if (first == argc) {
		cw_log_error("no command to run; put one after --");
		return EXIT_OWN_FAILURE;
	}
	if (enter_container(&flags, argv + first, &error) < 0) {
		cw_log_error("%s", error.message);
		return EXIT_OWN_FAILURE;
	}
	execvp(argv[first], argv + first);
	cause = errno;
	cw_log_error("cannot run %s: %s", argv[first], strerror(cause));
	return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
