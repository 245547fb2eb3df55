/* The store of settings, and kubelet's syntax for flags. */
#include "kube/kubelet_config.h"

#include <ctype.h>
#include <string.h>

const struct cw_kubelet_key_info cw_kubelet_keys[CW_KEY_COUNT] = {
	[CW_KEY_CPU_POLICY] = { "cpuManagerPolicy", "cpu-manager-policy", CW_SHAPE_TEXT },
	[CW_KEY_CPU_OPTIONS] = { "cpuManagerPolicyOptions", "cpu-manager-policy-options",
				 CW_SHAPE_MAP },
	[CW_KEY_RECONCILE_PERIOD] = { "cpuManagerReconcilePeriod", "cpu-manager-reconcile-period",
				      CW_SHAPE_DURATION },
	[CW_KEY_RESERVED_CPUS] = { "reservedSystemCPUs", "reserved-cpus", CW_SHAPE_TEXT },
	[CW_KEY_KUBE_RESERVED] = { "kubeReserved", "kube-reserved", CW_SHAPE_MAP },
	[CW_KEY_SYSTEM_RESERVED] = { "systemReserved", "system-reserved", CW_SHAPE_MAP },
	[CW_KEY_TOPOLOGY_POLICY] = { "topologyManagerPolicy", "topology-manager-policy",
				     CW_SHAPE_TEXT },
	[CW_KEY_TOPOLOGY_SCOPE] = { "topologyManagerScope", "topology-manager-scope",
				    CW_SHAPE_TEXT },
	[CW_KEY_TOPOLOGY_OPTIONS] = { "topologyManagerPolicyOptions",
				      "topology-manager-policy-options", CW_SHAPE_MAP },
	[CW_KEY_CGROUP_DRIVER] = { "cgroupDriver", "cgroup-driver", CW_SHAPE_TEXT },
	[CW_KEY_CGROUP_ROOT] = { "cgroupRoot", "cgroup-root", CW_SHAPE_TEXT },
	[CW_KEY_CGROUPS_PER_QOS] = { "cgroupsPerQOS", "cgroups-per-qos", CW_SHAPE_SWITCH },
	[CW_KEY_STATUS_FREQUENCY] = { "nodeStatusUpdateFrequency", "node-status-update-frequency",
				      CW_SHAPE_DURATION },
	[CW_KEY_MEMORY_POLICY] = { "memoryManagerPolicy", "memory-manager-policy", CW_SHAPE_TEXT },
	[CW_KEY_FEATURE_GATES] = { "featureGates", "feature-gates", CW_SHAPE_MAP },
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
	for (int key = 0; key < CW_KEY_COUNT; key++)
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
	*setting =
		(struct cw_kubelet_setting){ *link, strdup(name), strdup(value), strdup(origin) };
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
	char origin[128];
	int r = 0;

	snprintf(origin, sizeof(origin), "%s--%s", whose, cw_kubelet_keys[key].flag);
	/* Feature gates are the one map that kubelet merges with its file's. */
	if (count > 0 && key != CW_KEY_FEATURE_GATES)
		cw_kubelet_config_unset(config, key);
	for (size_t i = 0; r == 0 && i < count; i++)
		r = cw_kubelet_keys[key].shape == CW_SHAPE_MAP
			    ? add_pairs(config, key, values[i], origin, error)
			    : cw_kubelet_config_set(config, key, "", *values[i] ? values[i] : NULL,
						    origin, error);
	return r;
}
