/* An OCI cgroupsPath, read as runc and crun read it. */
#include "kube/nri/nri.h"

#include <string.h>

#include "base/text.h"

#define SLICE ".slice"

static bool is_slice(const char *unit)
{
	size_t length = strlen(unit);

	return length > strlen(SLICE) && strcmp(unit + length - strlen(SLICE), SLICE) == 0;
}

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

/* A slice's name spells out its ancestors: "a-b.slice" is at "/a.slice/a-b.slice". */
static int write_slice(FILE *path, const char *slice)
{
	if (strcmp(slice, "-" SLICE) == 0)
		return 0;
	if (!is_slice(slice) || slice[0] == '-' || strstr(slice, "--") || strstr(slice, "-" SLICE))
		return -EINVAL;
	for (const char *dash = strchr(slice, '-'); dash; dash = strchr(dash + 1, '-'))
		fprintf(path, "/%.*s" SLICE, (int)(dash - slice), slice);
	fprintf(path, "/%s", slice);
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
	r = write_slice(path, *slice ? slice : "system" SLICE);
	if (r < 0)
		return r;
	if (is_slice(name))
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
