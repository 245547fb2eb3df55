#include "model/container.h"

bool cw_uses_shared_cpus(const struct cw_container_info *info, const struct cw_tuning *tuning)
{
	struct cw_thread_rules rules;

	if (!info->is_vm || !tuning->values[CW_TUNABLE_THREAD] ||
	    tuning->values[CW_TUNABLE_CPU_SHARED])
		return false;
	cw_thread_rules_parse(tuning->threads, &rules);
	return cw_thread_rules_use(&rules, CW_WHERE_MIXED);
}
