#include "cli/run_advice.h"

#include <string.h>
#include <systemd/sd-login.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/text.h"
#include "model/command.h"

/* A login shell can be in sshd's unit or the user manager's, and does not count as a service. */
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
	if (cw_client_target(program))
		cw_log_warning("only the %s client is placed, and not its containers; "
			       "use: cpuwarden pin %s %s %s",
			       basename(program), cw_client_target(program), flag, value);
}
