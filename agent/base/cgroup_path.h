/* Paths from a hierarchy's root, with a leading slash. */
#pragma once

#include <stdbool.h>

/* Cuts off the last component. Returns false, and leaves it, for the root. */
bool cw_cgroup_path_ascend(char *path);

bool cw_cgroup_path_is_within(const char *path, const char *ancestor);
/* The same for a list that ends with NULL, or is NULL. */
bool cw_cgroup_path_is_within_any(const char *path, const char *const *ancestors);
