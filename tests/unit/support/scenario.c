#include "support/scenario.h"

#include <string.h>

#include "base/quantity.h"
#include "kernel/hwloc.h"

#define MAX_CONTAINERS 6
#define MAX_DEVICES 4

struct pod {
	struct cw_pod_spec spec;
	struct cw_container_spec containers[MAX_CONTAINERS];
	uint64_t devices[MAX_CONTAINERS][MAX_DEVICES];
	struct cw_cpuset cpusets[MAX_CONTAINERS];
};

struct cw_cpuset scenario_cpus(const char *list)
{
	struct cw_cpuset cpus = { 0 };

	assert_int_equal(cw_cpuset_parse(list, &cpus), 0);
	return cpus;
}

void scenario_assert_says(const struct cw_error *error, const char *part)
{
	if (!strstr(error->message, part))
		fail_msg("\"%s\" does not say \"%s\"", error->message, part);
}

static void set_distances(struct cw_topology *topology, uint64_t near)
{
	for (int a = 0; a < CW_MAX_NODES; a++)
		for (int b = 0; b < CW_MAX_NODES; b++)
			topology->distances[a][b] = a == b                      ? 10
						    : near >> a & near >> b & 1 ? 12
										: 20;
	topology->has_distances = true;
}

static int apply_setting(const char *key, const char *value, struct cw_topology *topology,
			 struct cw_policy_config *config, struct cw_error *error)
{
	if (strcmp(key, "policy") == 0)
		return cw_config_set_cpu_policy(config, value, error);
	if (strcmp(key, "topology") == 0)
		return cw_config_set_topology_policy(config, value, error);
	if (strcmp(key, "scope") == 0)
		return cw_config_set_topology_scope(config, value, error);
	if (strstr(key, "numa-nodes"))
		return cw_config_set_topology_option(config, key, value, error);
	if (strcmp(key, "reserve") == 0)
		return cw_quantity_parse_milli(value, &config->reserved_milli);
	if (strcmp(key, "reserved") == 0)
		return cw_cpuset_parse(value, &config->reserved_cpus);
	if (strcmp(key, "exclusive") == 0 || strcmp(key, "isolated") == 0) {
		config->exclusive_cpus_are_isolated = *key == 'i';
		return cw_cpuset_parse(value, &config->exclusive_cpus);
	}
	if (strcmp(key, "mixed") == 0)
		return cw_cpuset_parse(value, &config->mixed_cpus);
	if (strcmp(key, "near") == 0) {
		set_distances(topology, scenario_cpus(value).words[0]);
		return 0;
	}
	if (strcmp(key, "offline") == 0) {
		struct cw_cpuset offline = scenario_cpus(value);

		topology->online = cw_cpuset_minus(&topology->online, &offline);
		return 0;
	}
	return cw_config_set_cpu_option(config, key, value, error);
}

int scenario_ledger(const char *machine, const char *settings, struct cw_ledger **ledger,
		    struct cw_error *error)
{
	struct cw_policy_config config = { .cpu_policy = CW_CPU_POLICY_STATIC };
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	CW_AUTO_FREE char *words = strdup(settings);
	int r = cw_hwloc_load(machine, &topology, error);

	for (char *rest = words, *word; r == 0 && (word = strsep(&rest, " ")) && *word;) {
		const char *key = strsep(&word, "=");

		r = apply_setting(key, word ?: "true", topology, &config, error);
	}
	return r < 0 ? r : cw_ledger_new(topology, &config, ledger, error);
}

static void add_container(struct pod *pod, char *word)
{
	struct cw_container_spec *container = &pod->containers[pod->spec.container_count];
	struct cw_cpuset *cpuset = &pod->cpusets[pod->spec.container_count];
	uint64_t *devices = pod->devices[pod->spec.container_count++];

	container->name = strsep(&word, "=");
	if (cw_text_after(container->name, "init"))
		container->kind = CW_CONTAINER_INIT;
	if (cw_text_after(container->name, "side"))
		container->kind = CW_CONTAINER_SIDECAR;
	container->prefers_devices = cw_text_after(pod->spec.uid, "host");
	container->idles_siblings = strstr(container->name, "lone");
	if (*word == '#') {
		*cpuset = scenario_cpus(strsep(&word, "@") + 1);
		container->cpuset = cpuset;
		container->cpu_milli = cw_cpuset_count(cpuset) * INT64_C(1000);
	} else {
		assert_int_equal(cw_quantity_parse_milli(strsep(&word, "@"), &container->cpu_milli),
				 0);
	}
	container->device_nodes = devices;
	while (word)
		devices[container->device_count++] = scenario_cpus(strsep(&word, "@")).words[0];
}

/* Lists one pod's assignments, or everyone's. */
static struct cw_error describe(const struct cw_ledger *ledger, const char *pod_uid)
{
	struct cw_error text = { "" };
	size_t count;
	const struct cw_assignment *entries = cw_ledger_assignments(ledger, &count);

	for (size_t i = 0; i < count; i++)
		if (!pod_uid || strcmp(entries[i].pod_uid, pod_uid) == 0)
			cw_error_format(&text, "%s%s%s=%s", text.message, *text.message ? " " : "",
					entries[i].container, CW_CPULIST(&entries[i].cpus));
	return text;
}

static int perform(struct cw_ledger *ledger, const char *verb, const struct cw_pod_spec *pod,
		   struct cw_refusal *refusal)
{
	if (strcmp(verb, "admit") == 0)
		return cw_ledger_admit(ledger, pod, refusal);
	if (strcmp(verb, "resize") == 0)
		return cw_ledger_resize(ledger, pod, refusal);
	if (strcmp(verb, "release-init") == 0) {
		assert_true(cw_ledger_release_init(ledger, pod->uid));
		return 0;
	}
	assert_string_equal(verb, "release");
	assert_true(cw_ledger_release_pod(ledger, pod->uid));
	return 0;
}

static void check_refusal(const struct cw_refusal *refusal, const char *outcome)
{
	const char *reason = cw_refusal_reason_name(refusal->reason);
	const char *rest = cw_text_after(outcome, reason);

	if (!rest)
		fail_msg("wanted \"%s\", got %s: %s", outcome, reason, refusal->error.message);
	else if (*rest)
		scenario_assert_says(&refusal->error, rest + strlen(": "));
}

void scenario_step(struct cw_ledger *ledger, const char *action, const char *outcome)
{
	struct cw_cpuset shared = cw_ledger_shared(ledger), reserved = cw_ledger_reserved(ledger);
	struct cw_error before = describe(ledger, NULL), after;
	struct pod pod = { .spec.containers = pod.containers };
	CW_AUTO_FREE char *words = strdup(action);
	char *rest = words;
	const char *verb = strsep(&rest, " ");
	struct cw_refusal refusal;

	if (!rest) {
		assert_string_equal(CW_CPULIST(strcmp(verb, "shared") == 0 ? &shared : &reserved),
				    outcome);
		return;
	}
	pod.spec.uid = strsep(&rest, " ");
	pod.spec.qos =
		cw_text_after(pod.spec.uid, "burstable") ? CW_QOS_BURSTABLE : CW_QOS_GUARANTEED;
	while (rest)
		add_container(&pod, strsep(&rest, " "));

	if (perform(ledger, verb, &pod.spec, &refusal) == 0) {
		after = describe(ledger, pod.spec.uid);
		assert_string_equal(after.message, outcome);
		return;
	}
	check_refusal(&refusal, outcome);
	after = describe(ledger, NULL);
	assert_string_equal(after.message, before.message);
}

static void run_scenario(void **state)
{
	const struct scenario *scenario = *state;
	CW_AUTO(cw_ledger_free) struct cw_ledger *ledger = NULL;
	struct cw_error error;

	if (scenario_ledger(scenario->machine, scenario->settings, &ledger, &error) < 0)
		fail_msg("%s", error.message);
	for (size_t i = 0; i < CW_ARRAY_SIZE(scenario->steps) && scenario->steps[i].action; i++)
		scenario_step(ledger, scenario->steps[i].action, scenario->steps[i].outcome);
}

int scenario_run_all(const struct scenario *scenarios, size_t count)
{
	CW_AUTO_FREE struct CMUnitTest *tests = calloc(count, sizeof(*tests));

	if (!tests)
		return 1;
	for (size_t i = 0; i < count; i++)
		tests[i] = (struct CMUnitTest){
			.name = scenarios[i].name,
			.test_func = run_scenario,
			.initial_state = (void *)&scenarios[i],
		};
	/* The macro around this function takes only arrays. */
	return _cmocka_run_group_tests("scenarios", tests, count, NULL, NULL);
}
