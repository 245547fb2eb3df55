#include "cgroup/system_bus.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"

#define BUS_SOCKET "/run/dbus/system_bus_socket"

int cw_system_bus_open(uint64_t timeout_ns, sd_bus **result)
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
