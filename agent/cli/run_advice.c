#include "cli/run_advice.h"

#include <string.h>
#include <systemd/sd-login.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"

static const struct {
	const char *program;
	const char *target;
} engines[] = {
	{ "docker", "docker/NAME" },  { "docker-compose", "docker/NAME" },
	{ "podman", "podman/NAME" },  { "podman-compose", "podman/NAME" },
	{ "nerdctl", "cgroup/PATH" }, { "ctr", "cgroup/PATH" },
};

/* A login's shell can be in sshd's unit or the user manager's, and is no service. */
static char *find_service(void)
{
	CW_AUTO_FREE char *unit = NULL;

	if (!getenv("INVOCATION_ID") || sd_pid_get_unit(0, &unit) < 0 ||
	    strcmp(strrchr(unit, '.') ?: "", ".service") != 0 || cw_text_after(unit, "user@"))
		return NULL;
	return CW_TAKE_PTR(unit);
}

void cw_run_advise(const char *program, const char *cpus, const char *cpuset)
{
	const char *flag = cpuset ? "--cpuset" : "--cpus", *value = cpuset ?: cpus ?: "N";
	CW_AUTO_FREE char *service = find_service();

	if (service)
		cw_log_warning("this command leaves %s, whose limits, journal and stopping no "
			       "longer apply to it; take 'cpuwarden run' out of the unit, and use: "
			       "cpuwarden pin unit/%s %s %s",
			       service, service, flag, value);
	for (size_t i = 0; i < CW_ARRAY_SIZE(engines); i++)
		if (strcmp(basename(program), engines[i].program) == 0)
			cw_log_warning("only the %s client is placed, and not its containers; "
				       "use: cpuwarden pin %s %s %s",
				       engines[i].program, engines[i].target, flag, value);
}
