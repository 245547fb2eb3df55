#include "cgroup/driver.h"

#include <string.h>

#define MIN_SHARES 2
#define MAX_SHARES 262144
#define QUOTA_PERIOD_US 100000
#define MIN_QUOTA_US 1000

/* Guaranteed pods have no cgroup for their class. */
static const char *const qos_names[] = {
	[CW_QOS_BEST_EFFORT] = "besteffort",
	[CW_QOS_BURSTABLE] = "burstable",
	[CW_QOS_GUARANTEED] = NULL,
};

static void replace_all(char *text, char from, char to)
{
	for (; (text = strchr(text, from)); text++)
		*text = to;
}

static bool cut_suffix(char *text, const char *suffix)
{
	size_t length = strlen(text), cut = strlen(suffix);

	if (length < cut || strcmp(text + length - cut, suffix) != 0)
		return false;
	text[length - cut] = '\0';
	return true;
}

/*
 * Appends a child to `path`. A nested slice's name is its parent's name, a dash and its own part,
 * so that part cannot contain a dash. `nested` says whether the parent is such a slice.
 */
static int descend(enum cw_driver driver, char path[CW_CGROUP_PATH_SIZE], const char *name,
		   bool nested)
{
	char parent[CW_NAME_SIZE] = "", own[CW_NAME_SIZE], slice[CW_NAME_SIZE];

	if (driver == CW_DRIVER_CGROUPFS)
		return cw_cgroup_path_join(path, path, name);
	if (nested && cw_text_copy(parent, sizeof(parent), strrchr(path, '/') + 1))
		(void)cut_suffix(parent, ".slice");
	(void)cw_text_copy(own, sizeof(own), name);
	replace_all(own, '-', '_');
	if (snprintf(slice, sizeof(slice), "%s%s%s.slice", parent, nested ? "-" : "", own) >=
	    (int)sizeof(slice))
		return -ENAMETOOLONG;
	return cw_cgroup_path_join(path, path, slice);
}

int cw_driver_class_path(enum cw_driver driver, const char *tree, enum cw_qos qos,
			 char path[CW_CGROUP_PATH_SIZE])
{
	if (!cw_text_copy(path, CW_CGROUP_PATH_SIZE, tree))
		return -ENAMETOOLONG;
	return qos_names[qos] ? descend(driver, path, qos_names[qos], true) : 0;
}

int cw_driver_qos_path(enum cw_driver driver, const char *base, enum cw_qos qos,
		       char path[CW_CGROUP_PATH_SIZE])
{
	char tree[CW_CGROUP_PATH_SIZE];

	if (!cw_text_copy(tree, sizeof(tree), base) || descend(driver, tree, "kubepods", false) < 0)
		return -ENAMETOOLONG;
	return cw_driver_class_path(driver, tree, qos, path);
}

int cw_driver_pod_path(enum cw_driver driver, const char *base, enum cw_qos qos, const char *uid,
		       char path[CW_CGROUP_PATH_SIZE])
{
	char name[CW_NAME_SIZE];
	int r = cw_driver_qos_path(driver, base, qos, path);

	if (snprintf(name, sizeof(name), "pod%s", uid) >= (int)sizeof(name))
		return -ENAMETOOLONG;
	return r < 0 ? r : descend(driver, path, name, true);
}

int cw_driver_container_path(enum cw_driver driver, const char *parent, const char *id,
			     char path[CW_CGROUP_PATH_SIZE])
{
	char scope[CW_NAME_SIZE];

	snprintf(scope, sizeof(scope), "cpuwarden-%s.scope", id);
	return cw_cgroup_path_join(path, parent, driver == CW_DRIVER_SYSTEMD ? scope : id);
}

int cw_driver_kubelet_tree(enum cw_driver driver, const char *cgroup_root,
			   char path[CW_CGROUP_PATH_SIZE])
{
	char components[CW_CGROUP_PATH_SIZE];
	bool nested = false;
	int r = 0;

	(void)cw_text_copy(path, CW_CGROUP_PATH_SIZE, "/");
	if (!cw_text_copy(components, sizeof(components), cgroup_root))
		return -ENAMETOOLONG;
	for (char *rest = components, *name; r == 0 && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		/* The operator may have spelt the slice out already. */
		r = descend(strstr(name, ".slice") ? CW_DRIVER_CGROUPFS : driver, path, name,
			    nested);
		nested = true;
	}
	return r < 0 ? r : descend(driver, path, "kubepods", nested);
}

/* Undoes descend(), in place. Returns NULL if the driver would not make such a name. */
static char *own_part(enum cw_driver driver, char *name)
{
	char *dash;

	if (driver == CW_DRIVER_CGROUPFS || !name)
		return name;
	dash = strrchr(name, '-');
	if (!dash || !cut_suffix(name, ".slice"))
		return NULL;
	replace_all(dash, '_', '-');
	return dash + 1;
}

static bool parse_container(char *name, struct cw_pod_path *parsed)
{
	const char *dash = strrchr(name, '-');
	const char *digits = dash ? dash + 1 : name;

	parsed->is_monitor = cw_text_after(name, "crio-conmon");
	(void)cut_suffix(name, ".scope");
	return *digits && !digits[strspn(digits, "0123456789abcdef")] &&
	       cw_text_copy(parsed->container_id, CW_CONTAINER_ID_SIZE, digits);
}

bool cw_driver_parse(enum cw_driver driver, const char *tree, const char *path,
		     struct cw_pod_path *parsed)
{
	const char *below = cw_text_after(path, tree), *uid;
	char components[CW_CGROUP_PATH_SIZE];
	char *rest = components, *name;

	if (!below || *below != '/' || !cw_text_copy(components, sizeof(components), below + 1))
		return false;
	*parsed = (struct cw_pod_path){ .qos = CW_QOS_GUARANTEED };

	name = own_part(driver, strsep(&rest, "/"));
	for (int qos = 0; name && qos_names[qos]; qos++)
		if (strcmp(name, qos_names[qos]) == 0)
			parsed->qos = qos;
	if (parsed->qos != CW_QOS_GUARANTEED)
		name = own_part(driver, strsep(&rest, "/"));

	uid = name ? cw_text_after(name, "pod") : NULL;
	if (!uid || !*uid || !cw_text_is_utf8(uid) ||
	    !cw_text_copy(parsed->pod_uid, sizeof(parsed->pod_uid), uid))
		return false;
	return !rest || (!strchr(rest, '/') && parse_container(rest, parsed));
}

int64_t cw_driver_shares(int64_t milli)
{
	int64_t shares = milli > MAX_SHARES ? MAX_SHARES : milli * 1024 / 1000;

	if (shares > MAX_SHARES)
		return MAX_SHARES;
	return shares < MIN_SHARES ? MIN_SHARES : shares;
}

int64_t cw_driver_weight(int64_t shares)
{
	return 1 + (shares - MIN_SHARES) * 9999 / (MAX_SHARES - MIN_SHARES);
}

int64_t cw_driver_quota(int64_t milli)
{
	int64_t quota = milli * (QUOTA_PERIOD_US / 1000);

	return quota < MIN_QUOTA_US ? MIN_QUOTA_US : quota;
}

int64_t cw_driver_milli_from_shares(int64_t shares)
{
	/* Kubelet rounded down, and a share is less than a thousandth, so rounding up is exact. */
	return shares <= MIN_SHARES || shares > MAX_SHARES ? 0 : (shares * 1000 + 1023) / 1024;
}

int64_t cw_driver_request(int64_t shares, int64_t quota, int64_t period)
{
	if (shares == MAX_SHARES && period > 0 && quota > 0 && quota < INT64_MAX / 1000)
		return quota * 1000 / period;
	return cw_driver_milli_from_shares(shares);
}
