#include "settings/node_settings.h"

#include <string.h>

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "base/quantity.h"
#include "kube/api/api.h"

#define DEFAULT_PIN_DIR "/sys/fs/bpf/cpuwarden"
#define DEFAULT_WORKLOADS "/etc/cpuwarden/workloads.d"
#define DEFAULT_METRICS_ADDRESS "127.0.0.1:9743"
#define DEFAULT_GATE_DIR "/opt/nri/plugins"
#define DEFAULT_NRI_SOCKET "/run/nri/nri.sock"
#define KEY_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_./"

/* The flags that need more than storing. */
struct typed {
	const char *allocator, *observe, *on_escape, *on_unplaceable, *write_watch;
	const char *on_mismatch, *container_labels, *log_format, *log_level;
	const char *on_bad_settings, *dra, *gate, *taint, *stall_threshold, *max_priority, *mems;
	const char *shields[2 * CW_SHIELD_COUNT];
	size_t shield_count;
};

/* Returns the place of `value` among `choices`, as in "a|b|c", or -EINVAL. */
static int choose(const char *flag, const char *value, const char *choices, struct cw_error *error)
{
	const char *choice = choices;

	for (int place = 0; value && *choice; place++) {
		size_t length = strcspn(choice, "|");

		if (length == strlen(value) && memcmp(choice, value, length) == 0)
			return place;
		choice += length + (choice[length] == '|');
	}
	return value ? cw_fail(error, -EINVAL, "--%s cannot be '%s'; use %s", flag, value, choices)
		     : 0;
}

#define ALLOCATORS "auto|agent|kubelet"
#define ESCAPE_POLICIES "auto|return|report"
#define UNPLACEABLE_POLICIES "refuse|share"
#define MISMATCH_POLICIES "exit|observe"
#define BAD_SETTINGS_POLICIES "exit|" CW_KEEP_LAST_GOOD
#define TAINT_POLICIES "ignore|remove|restore"
#define MEMORY_POLICIES "none|local"
#define LOG_FORMATS "text|json"
#define LOG_LEVELS "debug|info|warning|error"
/* In the order of enum cw_shield, followed by the two words that name no shield. */
#define SHIELDS "host|irq|partition|auto|none"

static int read_shields(struct cw_node_settings *settings, const char *list, struct cw_error *error)
{
	CW_AUTO_FREE char *copy = strdup(list);

	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		int shield = choose("shield", name, SHIELDS, error);

		if (shield < 0)
			return shield;
		if (shield < CW_SHIELD_COUNT)
			settings->shields[shield] = true;
		if (shield != CW_SHIELD_IRQ)
			settings->shields_by_itself = strcmp(name, "auto") == 0;
	}
	return copy ? 0 : cw_fail_oom(error);
}

static int set_up_log(const struct typed *typed, struct cw_error *error)
{
	int format, level;

	format = choose("log-format", typed->log_format, LOG_FORMATS, error);
	if (format < 0)
		return format;
	cw_log_use_json(format > 0);
	level = choose("log-level", typed->log_level, LOG_LEVELS, error);
	if (level < 0)
		return level;
	cw_log_threshold = level;
	return 0;
}

static int read_choices(struct cw_node_settings *settings, const struct typed *typed,
			struct cw_error *error)
{
	int allocator = choose("allocator", typed->allocator, ALLOCATORS, error);
	int on_escape = choose("on-escape", typed->on_escape, ESCAPE_POLICIES, error);
	int shares = choose("on-unplaceable", typed->on_unplaceable, UNPLACEABLE_POLICIES, error);
	int observes = choose("on-mismatch", typed->on_mismatch, MISMATCH_POLICIES, error);
	int keeps =
		choose(CW_ON_BAD_SETTINGS, typed->on_bad_settings, BAD_SETTINGS_POLICIES, error);
	int taint = choose("taint", typed->taint, TAINT_POLICIES, error);
	int binds = choose("mems", typed->mems, MEMORY_POLICIES, error);

	if (allocator < 0 || on_escape < 0 || shares < 0 || observes < 0 || keeps < 0 ||
	    taint < 0 || binds < 0)
		return -EINVAL;
	settings->allocator = allocator;
	settings->on_escape = on_escape;
	settings->refuse_unplaceable = !shares;
	settings->observe_on_mismatch = observes;
	settings->keeps_last_good = keeps;
	settings->taint = taint;
	settings->binds_memory = binds;
	for (size_t i = 0; i < typed->shield_count; i++)
		if (read_shields(settings, typed->shields[i], error) < 0)
			return -EINVAL;
	return 0;
}

static int read_threshold(struct cw_node_settings *settings, const char *text,
			  struct cw_error *error)
{
	int64_t us;

	if (cw_duration_parse(text, &us) < 0 || us < 10 || us > 10000000)
		return cw_fail(error, -EINVAL,
			       "--stall-threshold cannot be '%s'; give a time from 10us to 10s",
			       text);
	settings->stall_threshold_ns = (uint64_t)us * CW_MICROSECOND;
	return 0;
}

static int read_max_priority(struct cw_node_settings *settings, const char *text,
			     struct cw_error *error)
{
	char *end;
	long priority = strtol(text, &end, 10);

	if (!*text || *end || priority < 0 || priority > CW_MAX_THREAD_PRIORITY)
		return cw_fail(error, -EINVAL,
			       "--max-thread-priority cannot be '%s'; give a number from 0 to %d",
			       text, CW_MAX_THREAD_PRIORITY);
	settings->max_thread_priority = (int)priority;
	return 0;
}

static int check_combinations(const struct cw_node_settings *settings, struct cw_error *error)
{
	if (!settings->node_name && (settings->serves_dra || settings->taint != CW_TAINT_IGNORE))
		return cw_fail(error, -EINVAL, "--%s needs the API server; give --node-name",
			       settings->serves_dra ? "dra" : "taint");
	if (settings->serves_dra &&
	    (settings->allocator != CW_ALLOCATOR_AGENT || settings->observe))
		return cw_fail(error, -EINVAL, "--dra needs --allocator agent, without --observe");
	if (!*settings->taint_key ||
	    settings->taint_key[strspn(settings->taint_key, KEY_CHARACTERS)])
		return cw_fail(
			error, -EINVAL,
			"--taint-key cannot be '%s'; give a key such as " CW_DEFAULT_TAINT_KEY
			", without an effect",
			settings->taint_key);
	if (settings->gate_dir && *settings->gate_dir != '/')
		return cw_fail(error, -EINVAL, "--gate-dir must be an absolute path on the host");
	if (settings->serves_dra && !*settings->nri_socket)
		return cw_fail(error, -EINVAL, "--dra needs NRI; drop the empty --nri-socket");
	return 0;
}

static int interpret(struct cw_node_settings *settings, const struct typed *typed,
		     struct cw_error *error)
{
	if (set_up_log(typed, error) < 0 || read_choices(settings, typed, error) < 0 ||
	    cw_options_parse_switch("observe", typed->observe, &settings->observe, error) < 0 ||
	    cw_options_parse_switch("dra", typed->dra, &settings->serves_dra, error) < 0 ||
	    cw_options_parse_switch("gate", typed->gate, &settings->wants_gate, error) < 0 ||
	    cw_options_parse_switch("container-labels", typed->container_labels,
				    &settings->reads_labels, error) < 0 ||
	    cw_options_parse_switch("write-watch", typed->write_watch, &settings->watch_writes,
				    error) < 0 ||
	    read_threshold(settings, typed->stall_threshold, error) < 0 ||
	    read_max_priority(settings, typed->max_priority, error) < 0 ||
	    check_combinations(settings, error) < 0)
		return -EINVAL;
	if (settings->exclusive_selector_text &&
	    cw_selector_parse(settings->exclusive_selector_text, &settings->exclusive_selector,
			      error) < 0)
		return cw_fail(error, -EINVAL, "--exclusive-selector: %s", error->message);

	snprintf(settings->default_socket, sizeof(settings->default_socket), "%s/" CW_SOCKET_NAME,
		 settings->state_dir);
	settings->socket = settings->socket ?: settings->default_socket;
	return 0;
}

/* NULL if one of them is not UTF-8. */
static json_t *list_arguments(int argc, char **argv)
{
	json_auto_t *list = json_array();

	for (int i = 1; i < argc; i++)
		if (json_array_append_new(list, json_string(argv[i])) < 0)
			return NULL;
	return CW_TAKE_PTR(list);
}

int cw_node_settings_read_flags(struct cw_node_settings *settings, struct cw_usage usage, int argc,
				char **argv, struct cw_error *error)
{
	struct typed typed = { .log_level = "info",
			       .stall_threshold = "1ms",
			       .max_priority = "80" };
	const struct cw_option own[] = {
		{ "allocator", ALLOCATORS, "who decides which pod gets which CPUs",
		  .value = &typed.allocator },
		{ "observe", NULL, "report all and change nothing", .value = &typed.observe },
		{ "on-mismatch", MISMATCH_POLICIES, "if --allocator does not fit kubelet",
		  .value = &typed.on_mismatch },
		{ CW_ON_BAD_SETTINGS, BAD_SETTINGS_POLICIES, "keep goes on with the last good ones",
		  .value = &typed.on_bad_settings },
		{ "dra", NULL, "serve ResourceClaims", .value = &typed.dra },
		{ "gate", NULL, "=false lets owners start while the agent is away",
		  .value = &typed.gate },
		{ "taint", TAINT_POLICIES, "the start-up taint; restore also puts it back",
		  .value = &typed.taint },
		{ "taint-key", "KEY", CW_DEFAULT_TAINT_KEY, .value = &settings->taint_key },
		{ "shield", SHIELDS, "keep others off exclusive CPUs; may repeat (auto)",
		  typed.shields, .count = &typed.shield_count,
		  .limit = CW_ARRAY_SIZE(typed.shields) },
		{ "irq-exempt", "PATTERN,...", "interrupts that may stay pinned to exclusive CPUs",
		  .value = &settings->irq_exempt },
		{ "on-escape", ESCAPE_POLICIES, "what to do with a task that left its cgroup",
		  .value = &typed.on_escape },
		{ "on-unplaceable", UNPLACEABLE_POLICIES, "what to do with a pod that does not fit",
		  .value = &typed.on_unplaceable },
		{ "exclusive-namespaces", "A,B", "only these get exclusive CPUs (all)",
		  .value = &settings->exclusive_namespaces },
		{ "exclusive-selector", "SELECTOR", "only pods with these labels do (all)",
		  .value = &settings->exclusive_selector_text },
		{ "reserved-namespaces", "A,B", "may use reserved CPUs (kube-system and ours)",
		  .value = &settings->reserved_namespaces },
		{ "tuning-namespaces", "A,B", "whose pods' tuning annotations count (none)",
		  .value = &settings->tuning_namespaces },
		{ "mems", MEMORY_POLICIES, "local keeps each owner's memory near its CPUs",
		  .value = &typed.mems },
		{ "max-thread-priority", "N", "the highest that a rule may give; 0 for none (80)",
		  .value = &typed.max_priority },
		{ "container-labels", NULL, "=false pins Docker's and Podman's only by name",
		  .value = &typed.container_labels },
		{ "write-watch", NULL, "=false leaves drift to BPF and the sweep",
		  .value = &typed.write_watch },
		{ "stall-threshold", "TIME",
		  "from what length on an intruder or stall is named (1ms)",
		  .value = &typed.stall_threshold },
		{ "log-format", LOG_FORMATS, "of the lines on standard error",
		  .value = &typed.log_format },
		{ "log-level", LOG_LEVELS, "the least that is logged (info)",
		  .value = &typed.log_level },
		{ "node-name", "NAME", "this node, for the API server",
		  .value = &settings->node_name },
		{ "kubelet-dir", "DIR", "kubelet's root directory",
		  .value = &settings->kubelet_dir },
		{ "runtime-state-dir", "DIR", "where the runtime keeps its bundles",
		  .value = &settings->runtime_state_dir },
		{ "nri-socket", "PATH", DEFAULT_NRI_SOCKET "; empty for no NRI",
		  .value = &settings->nri_socket },
		{ "gate-dir", "DIR", "the runtime's NRI plugins, " DEFAULT_GATE_DIR,
		  .value = &settings->gate_dir },
		{ "state-dir", "DIR", CW_DEFAULT_STATE_DIR, .value = &settings->state_dir },
		{ "data-dir", "DIR", CW_DEFAULT_DATA_DIR ", or another --state-dir",
		  .value = &settings->data_dir },
		{ "workloads", "PATH", DEFAULT_WORKLOADS, .value = &settings->workloads },
		{ "socket", "PATH", "STATE_DIR/" CW_SOCKET_NAME, .value = &settings->socket },
		{ "pin-dir", "DIR", DEFAULT_PIN_DIR, .value = &settings->pin_dir },
		{ "metrics-address", "HOST:PORT", DEFAULT_METRICS_ADDRESS,
		  .value = &settings->metrics_address },
		{ 0 },
	};
	const struct cw_option output[] = { CW_OPTION_OUTPUT(&settings->output), { 0 } };
	const struct cw_option *tables[] = { own, NULL, NULL, NULL };
	int r;

	*settings = (struct cw_node_settings){
		.state_dir = CW_DEFAULT_STATE_DIR,
		.pin_dir = DEFAULT_PIN_DIR,
		.metrics_address = DEFAULT_METRICS_ADDRESS,
		.nri_socket = DEFAULT_NRI_SOCKET,
		.taint_key = CW_DEFAULT_TAINT_KEY,
		.watch_writes = true,
		.wants_gate = true,
		.shields_by_itself = true,
		.reads_labels = true,
		.arguments = list_arguments(argc, argv),
	};
	if (cw_setting_flags_new(&settings->flags) < 0)
		return cw_fail_oom(error);
	tables[1] = cw_setting_flags_options(settings->flags);
	tables[2] = strcmp(argv[0], "agent") == 0 ? NULL : output;
	usage.tables = tables;
	usage.error = error;
	r = cw_options_parse_only(&usage, argc, argv);
	return r > 0 && interpret(settings, &typed, error) < 0 ? -EINVAL : r;
}

int cw_node_settings_parse(struct cw_node_settings *settings, struct cw_usage usage, int argc,
			   char **argv)
{
	struct cw_error error;
	int r = cw_node_settings_read_flags(settings, usage, argc, argv, &error);

	if (r < 0)
		cw_log_error("%s", error.message);
	return r;
}

void cw_node_settings_find_host_paths(struct cw_node_settings *settings)
{
	if (!settings->data_dir && strcmp(settings->state_dir, CW_DEFAULT_STATE_DIR) != 0)
		settings->data_dir = settings->state_dir;
	if (!settings->data_dir) {
		(void)cw_text_copy(settings->default_data_dir, PATH_MAX,
				   CW_HOST_PATH(CW_DEFAULT_DATA_DIR));
		settings->data_dir = settings->default_data_dir;
	}
	if (!settings->workloads) {
		(void)cw_text_copy(settings->default_workloads, PATH_MAX,
				   CW_HOST_PATH(DEFAULT_WORKLOADS));
		settings->workloads = settings->default_workloads;
	}
}

const char *cw_node_settings_gate_dir(const struct cw_node_settings *settings)
{
	const struct cw_settings *resolved = &settings->kubelet_style;
	bool is_in_subtree = !resolved->cgroup_root_is_kubelets &&
			     resolved->cgroup_root[strspn(resolved->cgroup_root, "/")];

	return settings->gate_dir ?: is_in_subtree ? NULL : DEFAULT_GATE_DIR;
}

void cw_node_settings_clear(struct cw_node_settings *settings)
{
	cw_selector_free(&settings->exclusive_selector);
	cw_setting_flags_free(&settings->flags);
	cw_kubelet_clear(&settings->kubelet);
	json_decref(CW_TAKE_PTR(settings->arguments));
	json_decref(CW_TAKE_PTR(settings->gathered));
	json_decref(CW_TAKE_PTR(settings->record));
}
