/* The store of settings, and kubelet's syntax for flags. */
#include "kube/kubelet_config.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

const struct cw_kubelet_key_info cw_kubelet_keys[CW_KUBELET_KEY_COUNT] = {
	[CW_KUBELET_CPU_POLICY] = { "cpuManagerPolicy", "cpu-manager-policy", CW_SHAPE_TEXT },
	[CW_KUBELET_CPU_OPTIONS] = { "cpuManagerPolicyOptions", "cpu-manager-policy-options",
				     CW_SHAPE_MAP },
	[CW_KUBELET_RECONCILE_PERIOD] = { "cpuManagerReconcilePeriod",
					  "cpu-manager-reconcile-period", CW_SHAPE_DURATION },
	[CW_KUBELET_RESERVED_CPUS] = { "reservedSystemCPUs", "reserved-cpus", CW_SHAPE_TEXT },
	[CW_KUBELET_KUBE_RESERVED] = { "kubeReserved", "kube-reserved", CW_SHAPE_MAP },
	[CW_KUBELET_SYSTEM_RESERVED] = { "systemReserved", "system-reserved", CW_SHAPE_MAP },
	[CW_KUBELET_TOPOLOGY_POLICY] = { "topologyManagerPolicy", "topology-manager-policy",
					 CW_SHAPE_TEXT },
	[CW_KUBELET_TOPOLOGY_SCOPE] = { "topologyManagerScope", "topology-manager-scope",
					CW_SHAPE_TEXT },
	[CW_KUBELET_TOPOLOGY_OPTIONS] = { "topologyManagerPolicyOptions",
					  "topology-manager-policy-options", CW_SHAPE_MAP },
	[CW_KUBELET_CGROUP_DRIVER] = { "cgroupDriver", "cgroup-driver", CW_SHAPE_TEXT },
	[CW_KUBELET_CGROUP_ROOT] = { "cgroupRoot", "cgroup-root", CW_SHAPE_TEXT },
	[CW_KUBELET_CGROUPS_PER_QOS] = { "cgroupsPerQOS", "cgroups-per-qos", CW_SHAPE_SWITCH },
	[CW_KUBELET_STATUS_FREQUENCY] = { "nodeStatusUpdateFrequency",
					  "node-status-update-frequency", CW_SHAPE_DURATION },
	[CW_KUBELET_MEMORY_POLICY] = { "memoryManagerPolicy", "memory-manager-policy",
				       CW_SHAPE_TEXT },
	[CW_KUBELET_FEATURE_GATES] = { "featureGates", "feature-gates", CW_SHAPE_MAP },
};

/* Frees the setting that `link` points to, and closes the gap. */
static void drop(struct cw_kubelet_setting **link)
{
	struct cw_kubelet_setting *setting = *link;

	if (!setting)
		return;
	*link = setting->next;
	free(setting->name);
	free(setting->value);
	free(setting->origin);
	free(setting);
}

void cw_kubelet_config_unset(struct cw_kubelet_config *config, enum cw_kubelet_key key)
{
	while (config->settings[key])
		drop(&config->settings[key]);
}

void cw_kubelet_config_clear(struct cw_kubelet_config *config)
{
	for (int key = 0; key < CW_KUBELET_KEY_COUNT; key++)
		cw_kubelet_config_unset(config, key);
}

int cw_kubelet_config_set(struct cw_kubelet_config *config, enum cw_kubelet_key key,
			  const char *name, const char *value, const char *origin,
			  struct cw_error *error)
{
	struct cw_kubelet_setting **link = &config->settings[key], *setting;

	while (*link && strcmp((*link)->name, name) != 0)
		link = &(*link)->next;
	drop(link);
	if (!value)
		return 0;

	setting = malloc(sizeof(*setting));
	if (!setting)
		return cw_fail_oom(error);
	*setting = (struct cw_kubelet_setting){
		.next = *link,
		.name = strdup(name),
		.value = strdup(value),
		.origin = strdup(origin),
	};
	*link = setting;
	if (setting->name && setting->value && setting->origin)
		return 0;
	drop(link);
	return cw_fail_oom(error);
}

const struct cw_kubelet_setting *cw_kubelet_config_entry(const struct cw_kubelet_config *config,
							 enum cw_kubelet_key key, const char *name)
{
	const struct cw_kubelet_setting *entry = config->settings[key];

	while (entry && strcmp(entry->name, name) != 0)
		entry = entry->next;
	return entry;
}

static char *trim(char *text)
{
	char *end = strchr(text, '\0');

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t\r\n");
}

static int add_pairs(struct cw_kubelet_config *config, enum cw_kubelet_key key, const char *pairs,
		     const char *origin, struct cw_error *error)
{
	CW_AUTO_FREE char *copy = strdup(pairs);
	int r = 0;

	if (!copy)
		return cw_fail_oom(error);
	for (char *rest = copy; r == 0 && rest;) {
		char *value = strsep(&rest, ",");
		const char *name = trim(strsep(&value, "="));

		if (value)
			r = cw_kubelet_config_set(config, key, name, trim(value), origin, error);
		else if (*name)
			r = cw_fail(error, -EINVAL, "%s: '%s' has no value; write NAME=VALUE",
				    origin, name);
	}
	return r;
}

int cw_kubelet_config_apply_flag(struct cw_kubelet_config *config, enum cw_kubelet_key key,
				 const char *const *values, size_t count, const char *whose,
				 struct cw_error *error)
{
	char origin[sizeof(struct cw_error)];
	int r = 0;

	snprintf(origin, sizeof(origin), "%s--%s", whose, cw_kubelet_keys[key].flag);
	/* Feature gates are the one map that kubelet merges with its file's. */
	if (count > 0 && key != CW_KUBELET_FEATURE_GATES)
		cw_kubelet_config_unset(config, key);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = cw_kubelet_keys[key].shape == CW_SHAPE_MAP
			    ? add_pairs(config, key, values[i], origin, error)
			    : cw_kubelet_config_set(config, key, "", *values[i] ? values[i] : NULL,
						    origin, error);
	return r;
}

const char *cw_kubelet_flag_rest(const char *word, const char *name)
{
	for (; *name; word++, name++)
		if (*word != *name && !(*word == '_' && *name == '-'))
			return NULL;
	return *word == '\0' || *word == '=' ? word : NULL;
}

int cw_kubelet_flag_find(char *const *argv, const char *name, bool is_switch, const char *whose,
			 struct cw_flag_uses *uses, struct cw_error *error)
{
	uses->count = 0;
	for (; *argv; argv++) {
		const char *rest = cw_kubelet_flag_rest(cw_text_after(*argv, "--") ?: "", name);

		if (!rest)
			continue;
		if (uses->count == CW_FLAG_MAX_USES)
			return cw_fail(error, -E2BIG, "%s--%s is given more than %d times", whose,
				       name, CW_FLAG_MAX_USES);
		if (*rest)
			uses->values[uses->count++] = rest + 1;
		else if (is_switch)
			uses->values[uses->count++] = "true";
		else if (argv[1])
			uses->values[uses->count++] = *++argv;
	}
	return 0;
}

int cw_kubelet_config_apply_argv(struct cw_kubelet_config *config, char *const *argv,
				 const char *whose, struct cw_error *error)
{
	int r = 0;

	for (int key = 0; r == 0 && key < CW_KUBELET_KEY_COUNT; key++) {
		const struct cw_kubelet_key_info *info = &cw_kubelet_keys[key];
		struct cw_flag_uses uses;

		r = cw_kubelet_flag_find(argv, info->flag, info->shape == CW_SHAPE_SWITCH, whose,
					 &uses, error);
		if (r == 0)
			r = cw_kubelet_config_apply_flag(config, key, uses.values, uses.count,
							 whose, error);
	}
	return r;
}
