#include "base/cgroup_path.h"

#include <string.h>

#include "base/text.h"

bool cw_cgroup_path_ascend(char *path)
{
	char *slash = strrchr(path, '/');

	if (!slash || !slash[1])
		return false;
	slash[slash == path] = '\0';
	return true;
}

bool cw_cgroup_path_is_within(const char *path, const char *ancestor)
{
	const char *rest = cw_text_after(path, ancestor);

	return rest && (!*rest || *rest == '/' || strcmp(ancestor, "/") == 0);
}

bool cw_cgroup_path_is_within_any(const char *path, const char *const *ancestors)
{
	for (; ancestors && *ancestors; ancestors++)
		if (cw_cgroup_path_is_within(path, *ancestors))
			return true;
	return false;
}
