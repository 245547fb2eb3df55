/* A container's cgroup and request. The path is read as runc and crun read it. */
#include "kube/nri/nri.h"

#include <string.h>

#include "base/text.h"
#include "cgroup/driver.h"
#include "cgroup/slice.h"

static int write_plain(FILE *path, char *given)
{
	for (const char *name; (name = strsep(&given, "/"));) {
		if (strcmp(name, "..") == 0)
			return -EINVAL;
		if (*name && strcmp(name, ".") != 0)
			fprintf(path, "/%s", name);
	}
	return 0;
}

static int write_unit(FILE *path, char *given)
{
	const char *slice = strsep(&given, ":");
	const char *prefix = strsep(&given, ":");
	const char *name = strsep(&given, ":");
	int r;

	if (!name || !*name || given)
		return -EINVAL;
	r = cw_slice_write_path(path, *slice ? slice : "system.slice");
	if (r < 0)
		return r;
	if (cw_is_slice(name))
		fprintf(path, "/%s", name);
	else
		fprintf(path, "/%s-%s.scope", prefix, name);
	return 0;
}

int cw_nri_cgroup_path(const char *cgroups_path, char *path, size_t size)
{
	bool is_unit = strchr(cgroups_path, ':') && !strchr(cgroups_path, '/');
	CW_AUTO_FREE char *given = strdup(cgroups_path);
	CW_AUTO_FREE char *text = NULL;
	size_t length;
	CW_AUTO_FCLOSE FILE *stream = open_memstream(&text, &length);
	int r;

	if (!*cgroups_path)
		return -EINVAL;
	if (!given || !stream)
		return -ENOMEM;
	r = is_unit ? write_unit(stream, given) : write_plain(stream, given);
	if (r < 0)
		return r;
	if (fflush(stream) != 0 || ferror(stream))
		return -ENOMEM;
	return cw_text_copy(path, size, length ? text : "/") ? 0 : -ENAMETOOLONG;
}

int64_t cw_nri_request(const struct cw_nri_resources *resources)
{
	return cw_driver_request((int64_t)resources->shares, resources->quota,
				 (int64_t)resources->period);
}
