#include "base/descriptors.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#define KEPT_BACK 48
/* With fewer, libbpf and libcgroup fail in ways that hide the cause. */
#define FEWEST 80

int cw_descriptors_raise_limit(unsigned long wanted, struct cw_error *error)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0 ||
	    (limit.rlim_max < wanted &&
	     setrlimit(RLIMIT_NOFILE, &(struct rlimit){ wanted, wanted }) == 0))
		return 0;
	limit.rlim_cur = limit.rlim_max;
	(void)setrlimit(RLIMIT_NOFILE, &limit);
	if (limit.rlim_max < FEWEST)
		return cw_fail(error, -EMFILE, "cannot start with a limit of %lu descriptors: %s",
			       (unsigned long)limit.rlim_max, strerror(EMFILE));
	return 0;
}

int cw_descriptors_check_room(struct cw_error *error)
{
	/* The kernel gives the lowest free number, so the highest ones are the last to go. */
	CW_AUTO_CLOSE int lowest = eventfd(0, EFD_CLOEXEC);
	int r = lowest < 0 ? cw_errno() : -EMFILE;
	struct rlimit limit;

	if (lowest >= 0 &&
	    (getrlimit(RLIMIT_NOFILE, &limit) < 0 || (rlim_t)lowest + KEPT_BACK < limit.rlim_cur))
		return 0;
	return cw_fail(error, r, "the agent cannot take on another container: %s", strerror(-r));
}
