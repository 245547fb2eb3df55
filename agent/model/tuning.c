#include "model/tuning.h"

#include <limits.h>
#include <string.h>

#include "base/json.h"
#include "base/quantity.h"
#include "base/text.h"

#define LATENCY_PREFIX "max_latency:"

const struct cw_tunable_info cw_tunables[CW_TUNABLE_COUNT] = {
	[CW_TUNABLE_CPU_SHARED] = {
		.name = "cpu-shared",
		.annotation = "cpu-shared.crio.io",
		.help = "it also gets the agent's --mixed-cpus",
	},
	[CW_TUNABLE_CPU_LOAD_BALANCING] = {
		.name = "cpu-load-balancing",
		.annotation = "cpu-load-balancing.crio.io",
		.choices = "disable|enable",
		.help = "disable makes it an isolated partition",
	},
	[CW_TUNABLE_IRQ_LOAD_BALANCING] = {
		.name = "irq-load-balancing",
		.annotation = "irq-load-balancing.crio.io",
		.choices = "disable|housekeeping|enable",
		.help = "disable or housekeeping keeps interrupts off",
	},
	[CW_TUNABLE_CPU_C_STATES] = {
		.name = "cpu-c-states",
		.annotation = "cpu-c-states.crio.io",
		.choices = "disable|enable|" LATENCY_PREFIX "N",
		.help = "disable, enable or " LATENCY_PREFIX "MICROSECONDS",
	},
	[CW_TUNABLE_IDLE_SIBLINGS] = {
		.name = "idle-siblings",
		.annotation = "idle-siblings.cpuwarden",
		.help = "each of its CPUs has a core to itself",
	},
	[CW_TUNABLE_MEMS] = {
		.name = "mems",
		.annotation = "mems.cpuwarden",
		.choices = "local, none or a list of NUMA nodes",
		.argument = "local|none|LIST",
		.help = "keep its memory on its CPUs' NUMA nodes, or on these",
	},
	[CW_TUNABLE_THREAD] = {
		.name = "thread",
		.annotation = "thread.cpuwarden",
		.choices = "PATTERN=WHERE",
		.argument = "PATTERN=WHERE[,fifo:N]",
		.help = "WHERE is own, rest, mixed, any or a list; may repeat",
	},
	[CW_TUNABLE_CPU_FREQ_GOVERNOR] = {
		.name = "cpu-freq-governor",
		.annotation = "cpu-freq-governor.crio.io",
	},
};

static int parse_latency(const char *text)
{
	const char *number = cw_text_after(text, LATENCY_PREFIX);
	long microseconds;

	if (!number || number[strspn(number, "0123456789")])
		return CW_TUNING_MALFORMED;
	microseconds = strtol(number, NULL, 10);
	/* The kernel uses INT_MAX to mean "no limit". */
	return microseconds > 0 && microseconds < INT_MAX ? (int)microseconds : CW_TUNING_MALFORMED;
}

static int parse(enum cw_tunable tunable, const char *text)
{
	bool enables = strcmp(text, "enable") == 0, disables = strcmp(text, "disable") == 0;

	switch (tunable) {
	case CW_TUNABLE_CPU_SHARED:
	case CW_TUNABLE_IDLE_SIBLINGS:
		if (!enables && !disables && cw_boolean_parse(text, &enables) < 0)
			return CW_TUNING_MALFORMED;
		return enables ? CW_TUNING_ENABLE : CW_TUNING_DEFAULT;
	case CW_TUNABLE_CPU_LOAD_BALANCING:
	case CW_TUNABLE_IRQ_LOAD_BALANCING:
		if (tunable == CW_TUNABLE_IRQ_LOAD_BALANCING && strcmp(text, "housekeeping") == 0)
			return CW_TUNING_HOUSEKEEPING;
		return disables  ? CW_TUNING_DISABLE
		       : enables ? CW_TUNING_DEFAULT
				 : CW_TUNING_MALFORMED;
	case CW_TUNABLE_CPU_C_STATES:
		return disables  ? CW_TUNING_DISABLE
		       : enables ? CW_TUNING_ENABLE
				 : parse_latency(text);
	default:
		return CW_TUNING_ENABLE;
	}
}

static int parse_nodes(const char *text, uint64_t *mask)
{
	struct cw_cpuset nodes;

	*mask = 0;
	if (strcmp(text, "local") == 0 || strcmp(text, "none") == 0)
		return *text == 'l' ? CW_TUNING_ENABLE : CW_TUNING_DISABLE;
	if (cw_cpuset_parse(text, &nodes) < 0 || cw_cpuset_is_empty(&nodes) ||
	    cw_cpuset_next(&nodes, 63) >= 0)
		return CW_TUNING_MALFORMED;
	*mask = nodes.words[0];
	return CW_TUNING_LIST;
}

int cw_tuning_set(struct cw_tuning *tuning, enum cw_tunable tunable, const char *prefix,
		  const char *text, struct cw_error *error)
{
	const struct cw_tunable_info *info = &cw_tunables[tunable];
	int value = CW_TUNING_LIST;

	if (!text)
		return 0;
	if (tunable == CW_TUNABLE_THREAD &&
	    cw_thread_rules_append(tuning->threads, text, error) < 0)
		return cw_fail(error, -EINVAL, "%s%s %s", prefix, info->name, error->message);
	if (tunable != CW_TUNABLE_THREAD)
		value = tunable == CW_TUNABLE_MEMS ? parse_nodes(text, &tuning->nodes)
						   : parse(tunable, text);
	if (value == CW_TUNING_MALFORMED)
		return cw_fail(error, -EINVAL, "%s%s cannot be '%.200s'; use %s", prefix,
			       info->name, CW_PRINTABLE(text), info->choices ?: "true|false");
	tuning->values[tunable] = value;
	return 0;
}

const char *cw_tuning_format(const struct cw_tuning *tuning, enum cw_tunable tunable,
			     char text[CW_TUNING_TEXT_SIZE])
{
	static const char *const words[] = {
		[-CW_TUNING_DEFAULT] = "",
		[-CW_TUNING_ENABLE] = "enable",
		[-CW_TUNING_DISABLE] = "disable",
		[-CW_TUNING_HOUSEKEEPING] = "housekeeping",
		[-CW_TUNING_MALFORMED] = "malformed",
	};
	const struct cw_cpuset nodes = cw_cpuset_of_word(tuning->nodes);
	int value = tuning->values[tunable];

	if (value == CW_TUNING_LIST)
		(void)cw_text_copy(text, CW_TUNING_TEXT_SIZE,
				   tunable == CW_TUNABLE_THREAD ? tuning->threads
								: CW_CPULIST(&nodes));
	else if (tunable == CW_TUNABLE_MEMS &&
		 (value == CW_TUNING_ENABLE || value == CW_TUNING_DISABLE))
		(void)cw_text_copy(text, CW_TUNING_TEXT_SIZE,
				   value == CW_TUNING_ENABLE ? "local" : "none");
	else if (value > 0)
		snprintf(text, CW_TUNING_TEXT_SIZE, LATENCY_PREFIX "%d", value);
	else
		(void)cw_text_copy(text, CW_TUNING_TEXT_SIZE, words[-value]);
	return text;
}

bool cw_is_tuning_annotation(const char *key)
{
	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		const char *rest = cw_text_after(key, cw_tunables[tunable].annotation);

		if (rest && (!*rest || *rest == '/'))
			return true;
	}
	return false;
}

/* Older manifests say "true" for "disable". */
static int parse_annotation(enum cw_tunable tunable, const char *text)
{
	bool is_balancing = tunable == CW_TUNABLE_CPU_LOAD_BALANCING ||
			    tunable == CW_TUNABLE_IRQ_LOAD_BALANCING;
	bool disables;

	if (is_balancing && cw_boolean_parse(text, &disables) == 0)
		return disables ? CW_TUNING_DISABLE : CW_TUNING_DEFAULT;
	return parse(tunable, text);
}

static void read_annotation(struct cw_tuning *tuning, enum cw_tunable tunable, const char *text)
{
	struct cw_error error;

	if (tunable != CW_TUNABLE_MEMS && tunable != CW_TUNABLE_THREAD) {
		tuning->values[tunable] = parse_annotation(tunable, text);
	} else if (cw_tuning_set(tuning, tunable, "its annotation ", text, &error) < 0) {
		tuning->values[tunable] = CW_TUNING_MALFORMED;
		if (tunable == CW_TUNABLE_THREAD)
			cw_text_escape(tuning->threads, sizeof(tuning->threads), error.message);
	}
}

struct cw_tuning cw_tuning_of_annotations(cw_annotation_lookup *look_up, const void *annotations,
					  const char *container)
{
	struct cw_tuning tuning = { 0 };

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		char key[2 * CW_NAME_SIZE];
		const char *text;

		snprintf(key, sizeof(key), "%s/%s", cw_tunables[tunable].annotation, container);
		text = look_up(annotations, key)
			       ?: look_up(annotations, cw_tunables[tunable].annotation);
		if (text)
			read_annotation(&tuning, tunable, text);
	}
	return tuning;
}

struct cw_crio_tuning cw_tuning_of_crio(cw_annotation_lookup *look_up, const void *annotations,
					const char *container)
{
	struct cw_crio_tuning tuning = { 0 };

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++) {
		bool is_containers = tunable == CW_TUNABLE_CPU_SHARED;
		char key[2 * CW_NAME_SIZE];
		const char *text;

		snprintf(key, sizeof(key), "%s%s%s", cw_tunables[tunable].annotation,
			 is_containers ? "/" : "", is_containers ? container : "");
		text = look_up(annotations, key);
		if (text && strstr(cw_tunables[tunable].annotation, ".crio.io"))
			tuning.values[tunable] = parse_annotation(tunable, text);
	}
	return tuning;
}

const char *cw_annotation_in_object(const void *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

struct cw_tuning cw_tuning_of_object(const json_t *annotations, const char *container)
{
	return cw_tuning_of_annotations(cw_annotation_in_object, annotations, container);
}

bool cw_tuning_equal(const struct cw_tuning *a, const struct cw_tuning *b)
{
	return memcmp(a->values, b->values, sizeof(a->values)) == 0 && a->nodes == b->nodes &&
	       strcmp(a->threads, b->threads) == 0;
}

bool cw_tuning_is_empty(const struct cw_tuning *tuning)
{
	return cw_tuning_equal(tuning, &(struct cw_tuning){ 0 });
}

json_t *cw_tuning_to_json(const struct cw_tuning *tuning)
{
	json_auto_t *object = json_object();
	char text[CW_TUNING_TEXT_SIZE];

	for (enum cw_tunable tunable = 0; tunable < CW_TUNABLE_COUNT; tunable++)
		if (tuning->values[tunable] &&
		    json_object_set_new(object, cw_tunables[tunable].name,
					json_string(cw_tuning_format(tuning, tunable, text))) < 0)
			return NULL;
	return CW_TAKE_PTR(object);
}

int cw_tuning_from_json(const json_t *object, struct cw_tuning *tuning, struct cw_error *error)
{
	int r = 0;

	*tuning = (struct cw_tuning){ 0 };
	for (enum cw_tunable tunable = 0; r == 0 && tunable < CW_TUNING_OPTIONS; tunable++)
		r = cw_tuning_set(tuning, tunable, "",
				  cw_annotation_in_object(object, cw_tunables[tunable].name),
				  error);
	return r;
}
