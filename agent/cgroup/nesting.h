/*
 * On v1 a cpuset must at every moment lie within its parent's (else -EACCES) and contain its
 * children's (else -EBUSY). These write in an order that keeps it so.
 */
#pragma once

#include <stddef.h>

#include "base/cpuset.h"

struct cw_cpuset_move {
	char *file; /* the path of a cpuset.cpus */
	struct cw_cpuset from;
	struct cw_cpuset to;
	int result;
};

/*
 * Grows from the top, then shrinks from the bottom. `moves` has parents before their children, and
 * paths that start at `dir_fd`. Goes on after a failure, and gives each move 0 or -errno.
 */
void cw_nesting_move(int dir_fd, struct cw_cpuset_move *moves, size_t count);

/*
 * On v1: gives `cpus` to the cgroup at `dir_fd`, whose cpuset.cpus is `fd`, and moves its
 * descendants with it. A descendant keeps as many of the CPUs that it chose as it can, and regains
 * the rest when there is room. One that had all of its parent's CPUs goes on having all of them.
 * Returns 0 or -errno: after -EACCES, widen the ancestors and try again.
 */
int cw_nesting_resize(int dir_fd, int fd, const struct cw_cpuset *cpus);

/* Like cw_nesting_resize(), but also for v2; it moves descendants only if they are in the way. */
int cw_nesting_write(int dir_fd, int fd, const struct cw_cpuset *cpus);

/*
 * Adds `cpus` to an ancestor's cpuset.cpus, on v1 or v2; that cgroup's parent must have them
 * already. With `remember`, an undo note is saved first. Returns 1 if the file was written, 0 if
 * not, or -errno.
 */
int cw_nesting_widen(int fd, const struct cw_cpuset *cpus, bool remember);
