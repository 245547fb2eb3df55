#include "cgroup/slice.h"

#include <errno.h>
#include <string.h>

#define SLICE ".slice"

bool cw_is_slice(const char *unit)
{
	size_t length = strlen(unit);

	return length > strlen(SLICE) && strcmp(unit + length - strlen(SLICE), SLICE) == 0;
}

int cw_slice_write_path(FILE *path, const char *slice)
{
	if (strcmp(slice, "-" SLICE) == 0)
		return 0;
	if (!cw_is_slice(slice) || slice[0] == '-' || strstr(slice, "--") ||
	    strstr(slice, "-" SLICE))
		return -EINVAL;
	for (const char *dash = strchr(slice, '-'); dash; dash = strchr(dash + 1, '-'))
		fprintf(path, "/%.*s" SLICE, (int)(dash - slice), slice);
	fprintf(path, "/%s", slice);
	return 0;
}
