#include "source/occupancy.h"

#include "cgroup/cgroup.h"

static int compare(const void *left, const void *right)
{
	const struct cw_member *a = left, *b = right;

	return (a->container_id > b->container_id) - (a->container_id < b->container_id);
}

static void list_absent(struct cw_occupancy *occupancy)
{
	int count;

	cw_occupancy_clear(occupancy);
	occupancy->departures = cw_bpf_departures(occupancy->bpf);
	cw_bpf_census_begin(occupancy->bpf, 0);
	count = cw_bpf_census_list(occupancy->bpf, &occupancy->absent);
	if (count < 0)
		return;
	occupancy->has_listed = true;
	occupancy->absent_count = (size_t)count;
	qsort(occupancy->absent, occupancy->absent_count, sizeof(*occupancy->absent), compare);
}

bool cw_is_occupied(struct cw_occupancy *occupancy, int dir_fd, bool was_entered)
{
	uint64_t id;

	if (cw_cgroup_is_populated(dir_fd))
		return true;
	if (was_entered || !occupancy->has_listed ||
	    occupancy->departures != cw_bpf_departures(occupancy->bpf))
		list_absent(occupancy);
	return occupancy->absent_count && cw_cgroup_read_id(dir_fd, &id) == 0 &&
	       bsearch(&(struct cw_member){ .container_id = id }, occupancy->absent,
		       occupancy->absent_count, sizeof(*occupancy->absent), compare);
}

void cw_occupancy_clear(struct cw_occupancy *occupancy)
{
	cw_free(&occupancy->absent);
	occupancy->absent_count = 0;
	occupancy->has_listed = false;
}
