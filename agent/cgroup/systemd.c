#include "cgroup/systemd.h"

#include <string.h>

#include "cgroup/device_filter.h"
#include "cgroup/system_bus.h"

struct cw_systemd {
	const struct cw_hierarchy *hierarchy;
	sd_bus *bus;
};

int cw_systemd_connect(const struct cw_hierarchy *hierarchy, uint64_t timeout_ns,
		       struct cw_systemd **result)
{
	CW_AUTO_FREE struct cw_systemd *systemd = NULL;
	int r;

	if (!cw_hierarchy_is_v2(hierarchy))
		return -EOPNOTSUPP;
	systemd = calloc(1, sizeof(*systemd));
	if (!systemd)
		return -ENOMEM;
	systemd->hierarchy = hierarchy;
	r = cw_system_bus_open(timeout_ns, &systemd->bus);
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(systemd);
	return 0;
}

void cw_systemd_close(struct cw_systemd **systemd)
{
	if (*systemd)
		sd_bus_close_unref((*systemd)->bus);
	cw_free(systemd);
}

bool cw_systemd_is_unit(const char *cgroup)
{
	const char *suffix = strrchr(cgroup, '.');

	return suffix && (strcmp(suffix, ".slice") == 0 || strcmp(suffix, ".scope") == 0);
}

static int call_keeping_devices(const struct cw_systemd *systemd, const char *cgroup,
				sd_bus_message *call)
{
	CW_AUTO_CLOSE int fd = cw_hierarchy_open(systemd->hierarchy, CW_CONTROLLER_CPUSET, cgroup);
	bool was_unfiltered;
	int r;

	/* systemd would keep the setting of a slice that is gone. */
	if (fd < 0)
		return fd;
	was_unfiltered = cw_device_filter_remember(fd);
	r = sd_bus_call(systemd->bus, call, 0, NULL, NULL);
	if (was_unfiltered)
		cw_device_filter_put_back(fd, r >= 0);
	return r;
}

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

static int append_cpus(sd_bus_message *call, const struct cw_cpuset *cpus)
{
	uint8_t mask[CW_MAX_CPUS / 8];
	int r = sd_bus_message_open_container(call, 'r', "sv");

	if (r >= 0)
		r = sd_bus_message_append(call, "s", "AllowedCPUs");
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

int cw_systemd_set(struct cw_systemd *systemd, const char *cgroup, const struct cw_cpuset *cpus,
		   const struct cw_quota *quota)
{
	CW_AUTO(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	int r = sd_bus_message_new_method_call(systemd->bus, &call, CW_SYSTEMD, CW_SYSTEMD_PATH,
					       CW_SYSTEMD ".Manager", "SetUnitProperties");

	/* Until the next boot. */
	if (r >= 0)
		r = sd_bus_message_append(call, "sb", strrchr(cgroup, '/') + 1, true);
	if (r >= 0)
		r = sd_bus_message_open_container(call, 'a', "(sv)");
	if (r >= 0 && cpus)
		r = append_cpus(call, cpus);
	if (r >= 0 && quota)
		r = append_quota(call, quota);
	if (r >= 0)
		r = sd_bus_message_close_container(call);
	if (r >= 0)
		r = call_keeping_devices(systemd, cgroup, call);
	/* Signals and late replies would pile up unread. */
	while (sd_bus_process(systemd->bus, NULL) > 0)
		continue;
	return r < 0 ? r : 0;
}
