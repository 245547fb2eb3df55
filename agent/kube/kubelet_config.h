/*
 * The kubelet settings that concern us, gathered as text from files and flags. What is read later
 * wins, as in kubelet. Each value remembers where it came from; giving it a meaning is left to the
 * caller.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum cw_kubelet_key {
	CW_KUBELET_CPU_POLICY,
	CW_KUBELET_CPU_OPTIONS,
	CW_KUBELET_RECONCILE_PERIOD,
	CW_KUBELET_RESERVED_CPUS,
	CW_KUBELET_KUBE_RESERVED,
	CW_KUBELET_SYSTEM_RESERVED,
	CW_KUBELET_TOPOLOGY_POLICY,
	CW_KUBELET_TOPOLOGY_SCOPE,
	CW_KUBELET_TOPOLOGY_OPTIONS,
	CW_KUBELET_CGROUP_DRIVER,
	CW_KUBELET_CGROUP_ROOT,
	CW_KUBELET_CGROUPS_PER_QOS,
	CW_KUBELET_STATUS_FREQUENCY,
	CW_KUBELET_MEMORY_POLICY,
	CW_KUBELET_FEATURE_GATES,
	CW_KUBELET_KEY_COUNT,
};

/* The keys before this one are also flags of ours. */
#define CW_KUBELET_FLAG_COUNT CW_KUBELET_STATUS_FREQUENCY

enum cw_kubelet_shape {
	CW_SHAPE_TEXT,
	CW_SHAPE_DURATION,
	CW_SHAPE_SWITCH,
	CW_SHAPE_MAP,
};

struct cw_kubelet_key_info {
	const char *key;
	const char *flag;
	enum cw_kubelet_shape shape;
};

extern const struct cw_kubelet_key_info cw_kubelet_keys[CW_KUBELET_KEY_COUNT];

struct cw_kubelet_setting {
	struct cw_kubelet_setting *next; /* the next entry of a map */
	char *name;                      /* of the entry; empty outside a map */
	char *value;
	char *origin;     /* "FILE:LINE: KEY" or "--FLAG" */
	bool is_kubelets; /* from the node's own kubelet, and not from the operator */
};

/* { 0 } has nothing set. */
struct cw_kubelet_config {
	struct cw_kubelet_setting *settings[CW_KUBELET_KEY_COUNT];
	bool has_users_file;
};

void cw_kubelet_config_clear(struct cw_kubelet_config *config);
void cw_kubelet_config_unset(struct cw_kubelet_config *config, enum cw_kubelet_key key);

/* Sets one entry of a map, or with an empty `name` a plain setting. A NULL value removes it. */
int cw_kubelet_config_set(struct cw_kubelet_config *config, enum cw_kubelet_key key,
			  const char *name, const char *value, const char *origin,
			  struct cw_error *error);

/* An entry of a map, or NULL. */
const struct cw_kubelet_setting *cw_kubelet_config_entry(const struct cw_kubelet_config *config,
							 enum cw_kubelet_key key, const char *name);

/*
 * Applies every use of one flag on a command line. Those of a map add up, and together replace the
 * map that files gave. `whose` goes before the flag's name in messages.
 */
int cw_kubelet_config_apply_flag(struct cw_kubelet_config *config, enum cw_kubelet_key key,
				 const char *const *values, size_t count, const char *whose,
				 struct cw_error *error);

#define CW_FLAG_MAX_USES 64

struct cw_flag_uses {
	const char *values[CW_FLAG_MAX_USES];
	size_t count;
};

/* What follows `name` in `word`, if that is the flag: "" or "=VALUE". Kubelet takes '_' for '-'. */
const char *cw_kubelet_flag_rest(const char *word, const char *name);

int cw_kubelet_flag_find(char *const *argv, const char *name, bool is_switch, const char *whose,
			 struct cw_flag_uses *uses, struct cw_error *error);

/* Applies each of our settings that one of kubelet's command lines has. */
int cw_kubelet_config_apply_argv(struct cw_kubelet_config *config, char *const *argv,
				 const char *whose, struct cw_error *error);

enum cw_kubelet_file {
	CW_FILE_OF_USER,     /* may be wrapped; whatever looks like a mistake is refused */
	CW_FILE_AS_ARGUMENT, /* the same, and named on our command line, so it may be a pipe */
	CW_FILE_OF_KUBELET,  /* kubelet has accepted it, so what kubelet ignores is ignored */
};

/* Merges a KubeletConfiguration in, as kubelet merges a drop-in: maps by entry; null removes. */
int cw_kubelet_config_read(struct cw_kubelet_config *config, const char *path,
			   enum cw_kubelet_file whose, struct cw_error *error);
