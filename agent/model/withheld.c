#include "model/withheld.h"

#include <string.h>

void cw_withheld_add(struct cw_withheld *withheld, const char *cgroup, const struct cw_cpuset *cpus)
{
	struct cw_cpuset more = cw_cpuset_minus(cpus, &withheld->cpus);
	struct cw_holder *holder = withheld->holders;
	char name[sizeof(holder->cgroup)] = "";

	if (cw_cpuset_is_empty(&more))
		return;
	if (withheld->count < CW_MAX_HOLDERS - 1)
		cw_text_escape(name, sizeof(name), cgroup);
	while (holder < withheld->holders + withheld->count && strcmp(holder->cgroup, name) != 0)
		holder++;
	if (holder == withheld->holders + withheld->count)
		withheld->count++;
	memcpy(holder->cgroup, name, sizeof(name));
	holder->cpus = cw_cpuset_or(&holder->cpus, &more);
	withheld->cpus = cw_cpuset_or(&withheld->cpus, &more);
}

const char *cw_withheld_describe(const struct cw_withheld *withheld, struct cw_error *text)
{
	text->message[0] = '\0';
	for (size_t i = 0; i < withheld->count; i++) {
		const struct cw_holder *holder = &withheld->holders[i];

		cw_error_format(text, "%s%sCPUs %.200s %sby %s%s", text->message, i ? ", and " : "",
				CW_CPULIST(&holder->cpus), i ? "" : "are held ",
				holder->cgroup[0] ? "cgroup " : "some other cpuset",
				holder->cgroup);
	}
	return text->message;
}
