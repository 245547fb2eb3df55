/* The names of systemd's slices. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

bool cw_is_slice(const char *unit);

/* A name spells out its ancestors: "a-b.slice" is at "/a.slice/a-b.slice". Returns 0 or -EINVAL. */
int cw_slice_write_path(FILE *path, const char *slice);
