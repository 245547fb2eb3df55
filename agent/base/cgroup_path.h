/* Paths from a hierarchy's root, with a leading slash. */
#pragma once

#include <stdbool.h>

/* Cuts off the last component. For the root, it returns false and changes nothing. */
bool cw_cgroup_path_ascend(char *path);

bool cw_cgroup_path_is_within(const char *path, const char *ancestor);
/* Like cw_cgroup_path_is_within(), for a NULL-terminated list. The list itself may be NULL. */
bool cw_cgroup_path_is_within_any(const char *path, const char *const *ancestors);
