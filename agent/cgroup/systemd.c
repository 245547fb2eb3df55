#include "cgroup/systemd.h"

#include <fcntl.h>
#include <string.h>
#include <systemd/sd-bus.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "cgroup/device_filter.h"

#define BUS_SOCKET "/run/dbus/system_bus_socket"

struct cw_systemd {
	const struct cw_hierarchy *hierarchy;
	sd_bus *bus;
};

static int open_bus(uint64_t timeout_ns, sd_bus **result)
{
	CW_AUTO_CLOSE int path_fd = cw_file_open(AT_FDCWD, CW_HOST_PATH(BUS_SOCKET), O_PATH);
	CW_AUTO(sd_bus_close_unrefp) sd_bus *bus = NULL;
	char address[2 * CW_FD_PATH_SIZE];
	uint64_t deadline = cw_now() + timeout_ns;
	int r = path_fd < 0 ? path_fd : sd_bus_new(&bus);

	snprintf(address, sizeof(address), "unix:path=%s", CW_FD_PATH(path_fd));
	if (r >= 0)
		r = sd_bus_set_address(bus, address);
	if (r >= 0)
		r = sd_bus_set_bus_client(bus, true);
	if (r >= 0)
		r = sd_bus_set_method_call_timeout(bus, timeout_ns / CW_MICROSECOND);
	if (r >= 0)
		r = sd_bus_start(bus);
	/* Left to the first call, the handshake would wait for a minute and a half. */
	while (r >= 0 && sd_bus_is_ready(bus) <= 0) {
		uint64_t now = cw_now();

		r = now < deadline ? sd_bus_process(bus, NULL) : -ETIMEDOUT;
		if (r == 0)
			r = sd_bus_wait(bus, (deadline - now) / CW_MICROSECOND);
	}
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(bus);
	return 0;
}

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
	r = open_bus(timeout_ns, &systemd->bus);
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
	int r = sd_bus_message_new_method_call(
		systemd->bus, &call, "org.freedesktop.systemd1", "/org/freedesktop/systemd1",
		"org.freedesktop.systemd1.Manager", "SetUnitProperties");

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
