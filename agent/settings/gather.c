#include "settings/gather.h"

#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

static const struct {
	const char *argument, *help;
} flag_help[CW_KUBELET_FLAG_COUNT] = {
	[CW_KUBELET_CPU_POLICY] = { "NAME", "static (the default) or none" },
	[CW_KUBELET_CPU_OPTIONS] = { "NAME=BOOL,...", "such as full-pcpus-only=true" },
	[CW_KUBELET_RECONCILE_PERIOD] = { "DURATION", "time between sweeps (10s)" },
	[CW_KUBELET_RESERVED_CPUS] = { "LIST", "CPUs that no container gets to itself" },
	[CW_KUBELET_KUBE_RESERVED] = { "cpu=Q", "how much to reserve, if there is no list" },
	[CW_KUBELET_SYSTEM_RESERVED] = { "cpu=Q", "added to --kube-reserved" },
	[CW_KUBELET_TOPOLOGY_POLICY] = { "NAME",
					 "none, best-effort, restricted, single-numa-node" },
	[CW_KUBELET_TOPOLOGY_SCOPE] = { "NAME", "container (the default) or pod" },
	[CW_KUBELET_TOPOLOGY_OPTIONS] = { "NAME=VALUE,...",
					  "such as prefer-closest-numa-nodes=true" },
	[CW_KUBELET_CGROUP_DRIVER] = { "NAME", "cgroupfs or systemd" },
	[CW_KUBELET_CGROUP_ROOT] = { "PATH", "the cgroup that holds the pods' tree" },
	[CW_KUBELET_CGROUPS_PER_QOS] = { NULL, "pods have QoS cgroups; =false if they do not" },
};

struct cw_setting_flags {
	struct cw_flag_uses configs, settings[CW_KUBELET_FLAG_COUNT];
	const char *exclusive_cpus, *mixed_cpus;
	const json_t *recalled;
	struct cw_option options[1 + CW_KUBELET_FLAG_COUNT + 3];
};

static struct cw_option repeatable(const char *name, const char *argument, const char *help,
				   struct cw_flag_uses *uses)
{
	return (struct cw_option){ .name = name,
				   .argument = argument,
				   .help = help,
				   .value = uses->values,
				   .count = &uses->count,
				   .limit = CW_FLAG_MAX_USES };
}

int cw_setting_flags_new(struct cw_setting_flags **flags)
{
	struct cw_setting_flags *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->options[0] = repeatable("config", "PATH",
				      "a KubeletConfiguration or a drop-in folder", &made->configs);
	for (int key = 0; key < CW_KUBELET_FLAG_COUNT; key++)
		made->options[1 + key] =
			repeatable(cw_kubelet_keys[key].flag, flag_help[key].argument,
				   flag_help[key].help, &made->settings[key]);
	made->options[1 + CW_KUBELET_FLAG_COUNT] =
		(struct cw_option){ "exclusive-cpus", "LIST|" CW_ISOLATED,
				    "only these are given out (any)",
				    .value = &made->exclusive_cpus };
	made->options[2 + CW_KUBELET_FLAG_COUNT] =
		(struct cw_option){ "mixed-cpus", "LIST",
				    "never given out; owners may ask to share them",
				    .value = &made->mixed_cpus };
	*flags = made;
	return 0;
}

void cw_setting_flags_free(struct cw_setting_flags **flags)
{
	cw_free(flags);
}

const struct cw_option *cw_setting_flags_options(struct cw_setting_flags *flags)
{
	return flags->options;
}

const char *cw_setting_flags_exclusive_cpus(const struct cw_setting_flags *flags)
{
	return flags->exclusive_cpus;
}

const char *cw_setting_flags_mixed_cpus(const struct cw_setting_flags *flags)
{
	return flags->mixed_cpus;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(FTS **walk)
{
	if (*walk)
		(void)fts_close(CW_TAKE_PTR(*walk));
}

/* As kubelet: each *.conf, subfolders included, in bytewise order. Returns how many there were. */
static int read_drop_ins(struct cw_kubelet_config *config, const char *folder,
			 enum cw_kubelet_file whose, struct cw_error *error)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, folder, O_PATH);
	char *const start[] = { (char *)CW_FD_PATH(fd), NULL };
	int length = (int)strlen(folder), count = 0;
	CW_AUTO(close_walk) FTS *walk = NULL;

	if (fd < 0)
		return cw_fail(error, fd, "cannot read %s: %s", folder, strerror(-fd));
	length -= folder[length - 1] == '/';
	walk = fts_open(start, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	if (!walk)
		return cw_fail(error, cw_errno(), "cannot read %s: %m", folder);
	for (const FTSENT *entry; (entry = fts_read(walk));) {
		const char *suffix = strrchr(entry->fts_name, '.');
		char path[PATH_MAX];
		int r;

		snprintf(path, sizeof(path), "%.*s%s", length, folder,
			 entry->fts_path + strlen(start[0]));
		if (entry->fts_errno)
			return cw_fail(error, -entry->fts_errno, "cannot read %s: %s", path,
				       strerror(entry->fts_errno));
		if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP)
			continue;
		if (!suffix || strcmp(suffix, ".conf") != 0) {
			if (whose == CW_FILE_OF_USER)
				cw_log_warning("skipped %s: a drop-in's name ends in .conf", path);
			continue;
		}
		/* A drop-in whose every line is commented out is fine. */
		r = cw_kubelet_config_read(config, path, whose, error);
		if (r < 0 && r != -ENODATA)
			return r;
		count++;
	}
	return count;
}

static int read_users_config(struct cw_kubelet_config *config, const char *path,
			     struct cw_error *error)
{
	struct stat status;
	int r;

	if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return cw_kubelet_config_read(config, path, CW_FILE_AS_ARGUMENT, error);
	r = read_drop_ins(config, path, CW_FILE_OF_USER, error);
	if (r == 0)
		return cw_fail(error, -ENOENT, "%s has no *.conf files; name the file to read",
			       path);
	return r < 0 ? r : 0;
}

/* Leaves `path` empty if the flag names nothing. */
static int find_path(char *const *argv, const char *name, const char *root, char path[PATH_MAX],
		     struct cw_error *error)
{
	struct cw_flag_uses uses;
	int r = cw_kubelet_flag_find(argv, name, false, "kubelet's ", &uses, error);
	const char *given = uses.count ? uses.values[uses.count - 1] : "";

	*path = '\0';
	if (r < 0 || !*given)
		return r;
	if (snprintf(path, PATH_MAX, "%s%s%s", root, *given == '/' ? "" : "/", given) >= PATH_MAX)
		return cw_fail(error, -ENAMETOOLONG, "kubelet's --%s is too long a path", name);
	return 0;
}

static int read_kubelet(struct cw_kubelet_config *config, char *const *argv, const char *root,
			struct cw_error *error)
{
	const struct cw_kubelet_setting *policy;
	char path[PATH_MAX];
	int r;

	r = find_path(argv, "config", root, path, error);
	if (r >= 0 && *path)
		r = cw_kubelet_config_read(config, path, CW_FILE_OF_KUBELET, error);
	if (r >= 0)
		r = find_path(argv, "config-dir", root, path, error);
	if (r >= 0 && *path)
		r = read_drop_ins(config, path, CW_FILE_OF_KUBELET, error);
	if (r >= 0)
		r = cw_kubelet_config_apply_argv(config, argv, "kubelet's ", error);

	/* Kubelet's policy must be none wherever the agent allocates, so do not inherit none. */
	policy = config->settings[CW_KUBELET_CPU_POLICY];
	if (policy && strcmp(policy->value, "none") == 0)
		cw_kubelet_config_unset(config, CW_KUBELET_CPU_POLICY);
	for (int key = 0; key < CW_KUBELET_KEY_COUNT; key++)
		for (struct cw_kubelet_setting *each = config->settings[key]; each;
		     each = each->next)
			each->is_kubelets = true;
	return r;
}

json_t *cw_settings_list(const struct cw_kubelet_config *config)
{
	json_auto_t *list = json_array();

	for (int key = 0; key < CW_KUBELET_KEY_COUNT; key++)
		for (const struct cw_kubelet_setting *each = config->settings[key]; each;
		     each = each->next)
			if (json_array_append_new(
				    list,
				    json_pack("{ss ss ss so sb}", "key", cw_kubelet_keys[key].key,
					      "name", each->name, "value", each->value, "origin",
					      cw_json_from_text(each->origin), "kubelets",
					      each->is_kubelets)) < 0)
				return NULL;
	return CW_TAKE_PTR(list);
}

void cw_setting_flags_recall(struct cw_setting_flags *flags, const json_t *gathered)
{
	flags->recalled = gathered;
}

static int recall(struct cw_kubelet_config *config, enum cw_kubelet_key key, const json_t *list,
		  struct cw_error *error)
{
	struct cw_kubelet_setting **last = &config->settings[key];
	const json_t *each;
	size_t i;

	json_array_foreach(list, i, each) {
		if (strcmp(cw_json_text(each, "key"), cw_kubelet_keys[key].key) != 0 ||
		    cw_kubelet_config_entry(config, key, cw_json_text(each, "name")))
			continue;
		if (cw_kubelet_config_set(config, key, cw_json_text(each, "name"),
					  cw_json_text(each, "value"), cw_json_text(each, "origin"),
					  error) < 0)
			return -ENOMEM;
		(*last)->is_kubelets = json_is_true(cw_json_at(each, "kubelets"));
		last = &(*last)->next;
	}
	return 0;
}

int cw_settings_gather(const struct cw_setting_flags *flags, char *const *kubelet_argv,
		       const char *kubelet_root, struct cw_kubelet_config *config,
		       struct cw_error *error)
{
	int r = 0;

	if (flags->recalled) {
		for (int key = 0; r == 0 && key < CW_KUBELET_KEY_COUNT; key++)
			r = recall(config, key, flags->recalled, error);
		return r;
	}
	if (kubelet_argv)
		r = read_kubelet(config, kubelet_argv, kubelet_root ?: "", error);
	if (r < 0)
		return r;
	for (size_t i = 0; r == 0 && i < flags->configs.count; i++)
		r = read_users_config(config, flags->configs.values[i], error);
	for (int key = 0; r == 0 && key < CW_KUBELET_FLAG_COUNT; key++)
		r = cw_kubelet_config_apply_flag(config, key, flags->settings[key].values,
						 flags->settings[key].count, "", error);
	return cw_as_usage(r);
}

static void digest_bytes(uint32_t *digest, const void *bytes, size_t size)
{
	*digest = (uint32_t)crc32_z(*digest, bytes, size);
}

/* Digests a file, or a folder and all in it. Returns false for anything else, such as a pipe. */
static bool digest_tree(uint32_t *digest, const char *path)
{
	CW_AUTO_CLOSE int fd = cw_file_open(AT_FDCWD, path, O_PATH);
	char *const start[] = { (char *)CW_FD_PATH(fd), NULL };
	CW_AUTO(close_walk) FTS *walk = NULL;

	if (fd >= 0)
		walk = fts_open(start, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		char member[PATH_MAX];
		struct cw_file_stamp stamp;

		if (entry->fts_level == FTS_ROOTLEVEL && entry->fts_info == FTS_DEFAULT)
			return false;
		/* By name, so that a link is followed as it is when the file is read. */
		snprintf(member, sizeof(member), "%s%s", path, entry->fts_path + strlen(start[0]));
		stamp = cw_file_stamp(member);
		digest_bytes(digest, &stamp, sizeof(stamp));
	}
	return strcmp(path, "-") != 0;
}

uint32_t cw_settings_digest(const struct cw_setting_flags *flags, char *const *kubelet_argv,
			    const char *kubelet_root)
{
	static const char *const path_flags[] = { "config", "config-dir" };
	uint32_t digest = 0;
	char path[PATH_MAX];

	for (char *const *word = kubelet_argv; word && *word; word++)
		digest_bytes(&digest, *word, strlen(*word) + 1);
	for (size_t i = 0; kubelet_argv && i < CW_ARRAY_SIZE(path_flags); i++)
		if (find_path(kubelet_argv, path_flags[i], kubelet_root, path,
			      &(struct cw_error){ "" }) == 0 &&
		    *path)
			(void)digest_tree(&digest, path);
	for (size_t i = 0; i < flags->configs.count; i++)
		if (!digest_tree(&digest, flags->configs.values[i]))
			return 0;
	return digest ?: 1;
}
