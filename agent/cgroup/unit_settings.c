#include "cgroup/unit_settings.h"

#include <string.h>

#include "cgroup/device_filter.h"

size_t cw_systemd_encode_cpus(const struct cw_cpuset *cpus, uint8_t mask[CW_MAX_CPUS / 8])
{
	size_t size = 0;

	memset(mask, 0, CW_MAX_CPUS / 8);
	cw_cpuset_foreach(cpu, cpus) {
		mask[cpu / 8] |= 1U << (cpu % 8);
		size = (size_t)cpu / 8 + 1;
	}
	return size;
}

static int append_list(sd_bus_message *call, const char *name, const struct cw_cpuset *cpus)
{
	uint8_t mask[CW_MAX_CPUS / 8];
	int r = sd_bus_message_open_container(call, 'r', "sv");

	if (r >= 0)
		r = sd_bus_message_append(call, "s", name);
	if (r >= 0)
		r = sd_bus_message_open_container(call, 'v', "ay");
	if (r >= 0)
		r = sd_bus_message_append_array(call, 'y', mask,
						cw_systemd_encode_cpus(cpus, mask));
	for (int open = 2; r >= 0 && open > 0; open--)
		r = sd_bus_message_close_container(call);
	return r;
}

static int append_quota(sd_bus_message *call, const struct cw_quota *quota)
{
	uint64_t per_second = quota->microseconds < 0
				      ? UINT64_MAX
				      : (uint64_t)(quota->microseconds * 1000000 / quota->period);

	return sd_bus_message_append(call, "(sv)", "CPUQuotaPerSecUSec", "t", per_second);
}

static int compose(struct cw_bus *bus, const char *unit, const struct cw_unit_values *values,
		   sd_bus_message **call)
{
	int r = cw_bus_new_call(bus, CW_SYSTEMD_PATH, CW_SYSTEMD ".Manager", "SetUnitProperties",
				call);

	/* runtime=true: the change lasts until the next boot. */
	if (r >= 0)
		r = sd_bus_message_append(*call, "sb", unit, true);
	if (r >= 0)
		r = sd_bus_message_open_container(*call, 'a', "(sv)");
	if (r >= 0 && values->cpus)
		r = append_list(*call, "AllowedCPUs", values->cpus);
	if (r >= 0 && values->mems)
		r = append_list(*call, "AllowedMemoryNodes", values->mems);
	if (r >= 0 && values->quota)
		r = append_quota(*call, values->quota);
	return r < 0 ? r : sd_bus_message_close_container(*call);
}

static void put_filters_back(struct cw_unit_change *change, bool was_answered)
{
	if (change->dir_fd >= 0)
		cw_device_filter_put_back(change->dir_fd, was_answered);
	cw_close(&change->dir_fd);
}

static void on_answer(void *context, int result, CW_UNUSED sd_bus_message *reply)
{
	struct cw_unit_change *change = context;

	put_filters_back(change, result == 0);
	change->done(change->context, result);
}

void cw_unit_set(struct cw_unit_change *change, struct cw_bus *bus,
		 const struct cw_hierarchy *hierarchy, const char *cgroup,
		 const struct cw_unit_values *values, cw_unit_callback *done, void *context)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(hierarchy, CW_CONTROLLER_CPUSET, cgroup);
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	/* Skip a cgroup that is gone, because systemd would still store the setting of a slice. */
	int r = fd < 0 ? fd : compose(bus, strrchr(cgroup, '/') + 1, values, &call);

	cw_unit_change_cancel(change);
	change->dir_fd = r >= 0 && cw_device_filter_remember(fd) ? CW_TAKE_FD(fd) : -1;
	change->done = done;
	change->context = context;
	cw_bus_call(bus, &change->call, r, call, on_answer, change);
}

void cw_unit_change_cancel(struct cw_unit_change *change)
{
	if (cw_bus_call_is_pending(&change->call))
		put_filters_back(change, false);
	cw_bus_call_cancel(&change->call);
}
