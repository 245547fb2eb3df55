/* What an owner may ask for besides its CPUs. CRI-O's names are used where they exist. */
#pragma once

#include <jansson.h>

#include "model/thread_rule.h"

enum cw_tunable {
	CW_TUNABLE_CPU_SHARED,
	CW_TUNABLE_CPU_LOAD_BALANCING,
	CW_TUNABLE_IRQ_LOAD_BALANCING,
	CW_TUNABLE_CPU_C_STATES,
	CW_TUNABLE_IDLE_SIBLINGS,
	CW_TUNABLE_MEMS,
	CW_TUNABLE_THREAD,
	CW_TUNING_OPTIONS, /* the tunables before this are also options of `run` and pins */
	CW_TUNABLE_CPU_FREQ_GOVERNOR = CW_TUNING_OPTIONS,
	CW_TUNABLE_COUNT,
};

/* A value above zero is a resume latency, in microseconds. */
enum {
	CW_TUNING_DEFAULT = 0,
	CW_TUNING_ENABLE = -1,
	CW_TUNING_DISABLE = -2,
	CW_TUNING_HOUSEKEEPING = -3,
	CW_TUNING_MALFORMED = -4, /* only an annotation can have this value */
	CW_TUNING_LIST = -5,      /* the value is in the field `nodes` or `threads` */
};

/* { 0 } asks for nothing. */
struct cw_tuning {
	int values[CW_TUNABLE_COUNT];
	uint64_t nodes;                     /* for `mems` */
	char threads[CW_THREAD_RULES_SIZE]; /* the rules; or if those are malformed, the cause */
};

/* The tuning that CRI-O applies itself. No value is CW_TUNING_LIST. */
struct cw_crio_tuning {
	int values[CW_TUNABLE_COUNT];
};

struct cw_tunable_info {
	const char *name;       /* of the option, the key and the label */
	const char *annotation; /* of a whole pod; "/CONTAINER" may follow */
	const char *choices;    /* NULL for a switch */
	const char *argument;   /* its name in the help, if that is not VALUE */
	const char *help;
};

extern const struct cw_tunable_info cw_tunables[CW_TUNABLE_COUNT];

/* Room for any value as text. */
#define CW_TUNING_TEXT_SIZE CW_THREAD_RULES_SIZE

/*
 * Sets one tunable from a user's text, unless that is NULL. Thread rules are appended to the
 * existing ones. Error messages name the tunable after `prefix`.
 */
int cw_tuning_set(struct cw_tuning *tuning, enum cw_tunable tunable, const char *prefix,
		  const char *text, struct cw_error *error);
const char *cw_tuning_format(const struct cw_tuning *tuning, enum cw_tunable tunable,
			     char text[CW_TUNING_TEXT_SIZE]);

bool cw_is_tuning_annotation(const char *key);

/* Gives an annotation's value, or NULL. */
typedef const char *cw_annotation_lookup(const void *annotations, const char *key);

/* What a pod's annotations ask for one container. Its own annotations override the pod's. */
struct cw_tuning cw_tuning_of_annotations(cw_annotation_lookup *look_up, const void *annotations,
					  const char *container);
/* The same for annotations in a JSON object. */
struct cw_tuning cw_tuning_of_object(const json_t *annotations, const char *container);
const char *cw_annotation_in_object(const void *object, const char *key);

/*
 * The tuning that CRI-O applies itself, given the annotations that it has allowed. CRI-O reads
 * cpu-shared only per container, and the others only per pod.
 */
struct cw_crio_tuning cw_tuning_of_crio(cw_annotation_lookup *look_up, const void *annotations,
					const char *container);

bool cw_tuning_equal(const struct cw_tuning *a, const struct cw_tuning *b);
bool cw_tuning_is_empty(const struct cw_tuning *tuning);

/* An object that maps the name of each requested tunable to its text. NULL reads as empty. */
json_t *cw_tuning_to_json(const struct cw_tuning *tuning);
int cw_tuning_from_json(const json_t *object, struct cw_tuning *tuning, struct cw_error *error);

#define CW_MANAGERS_MEMS "its manager has chosen its memory nodes, and those are left as they are"
