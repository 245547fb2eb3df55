#include "report/cures.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/json.h"

/*
 * An @ stands for the cure's value. A cure with no `words` is worded from `argument` or `sysctl`.
 */
static const struct cure {
	const char *words;
	const char *on_cluster;     /* in place of `words` */
	const char *beside_kubelet; /* in place of both, where kubelet allocates */
	const char *argument, *sysctl;
} table[CW_CURE_COUNT] = {
	[CW_CURE_UNPIN] = {
		.words = "if @ pins itself to these CPUs, move it to other CPUs before you do that",
	},
	[CW_CURE_GIVE_OUT] = {
		.words = "give these CPUs to a workload, since the shields guard only those",
	},
	[CW_CURE_IRQBALANCE] = {
		.words = "stop irqbalance, or give it IRQBALANCE_BANNED_CPULIST=@",
	},
	[CW_CURE_QUOTA] = {
		.words = "remove the CPU quota of @, which takes effect when the thread next sleeps",
	},
	[CW_CURE_THROTTLING] = {
		.words = "raise or remove the CPU quota of @",
		.on_cluster = "raise or remove the CPU limit of the container, or of its pod",
	},
	[CW_CURE_THREADS] = {
		.words = "if it has a CPU for each busy thread, keep those threads apart, as with "
			 "--thread 'NAME=own' --thread '*=rest'; otherwise give it more CPUs",
		.on_cluster = "give it more CPUs, or if it has one for each busy thread, keep those "
			      "threads apart with the annotation "
			      "thread.cpuwarden in a namespace that --tuning-namespaces names in "
			      "the Helm value extraArgs",
	},
	[CW_CURE_OWN_CPUS] = {
		.words = "give it CPUs of its own, by asking for a whole number of them",
		.on_cluster = "give it CPUs of its own, by asking for a whole number of them in a "
			      "Guaranteed pod",
	},
	[CW_CURE_MAKE_ROOM] = {
		.words = "free CPUs for it, since it has asked for some of its own",
	},
	[CW_CURE_FEWER_THREADS] = {
		.words = "give it more CPUs, or have it run fewer busy threads",
	},
	[CW_CURE_ALLOCATE] = {
		.words = "let the agent allocate, with --allocator agent and without --observe",
		.on_cluster = "set the Helm value step to allocate",
	},
	[CW_CURE_RESERVE_OTHERS] = {
		.words = "name others with --reserved-cpus",
		.on_cluster = "name others in the Helm value settings.reservedSystemCPUs",
	},
	[CW_CURE_ISOLATED_POOL] = {
		.words = "give out only the isolated CPUs, with --exclusive-cpus isolated",
		.on_cluster = "give out only the isolated CPUs, with --exclusive-cpus=isolated in "
			      "the Helm value extraArgs",
	},
	[CW_CURE_DRIFT] = { .words = "look in 'cpuwarden events' for what lets @ onto these CPUs" },
	[CW_CURE_WHOLE_CORES] = {
		.words = "ask for whole cores, or give 'pin' or 'run' the flag --idle-siblings",
		.on_cluster = "ask for whole cores, or give the pod the annotation "
			      "idle-siblings.cpuwarden in a namespace that --tuning-namespaces "
			      "names in the Helm value extraArgs",
		.beside_kubelet = "ask for whole cores, which kubelet's policy option "
				  "full-pcpus-only requires",
	},
	[CW_CURE_C_STATES] = {
		.words = "give 'pin' or 'run' the flag --cpu-c-states",
		.on_cluster = "give their pods the annotation cpu-c-states.crio.io in a namespace "
			      "that --tuning-namespaces names in the Helm value extraArgs",
	},
	[CW_CURE_NOHZ_KERNEL] = { .words = "use a kernel that has CONFIG_NO_HZ_FULL" },
	[CW_CURE_NOHZ_FULL] = { .argument = "nohz_full=@" },
	[CW_CURE_RCU_NOCBS] = { .argument = "rcu_nocbs=@" },
	[CW_CURE_MANAGED_IRQ] = {
		.words = "to move the queues of disks and network cards too, boot with isolcpus=@",
		.argument = "isolcpus=@",
	},
	[CW_CURE_IRQ_AFFINITY] = { .argument = "irqaffinity=@" },
	[CW_CURE_HUGE_PAGES] = { .argument = "transparent_hugepage=madvise" },
	[CW_CURE_GOVERNOR] = {
		.words = "run 'cpupower -c @ frequency-set -g performance'",
		.argument = "cpufreq.default_governor=performance",
	},
	[CW_CURE_CLOCKSOURCE] = { .argument = "clocksource=tsc" },
	[CW_CURE_TSC_WATCHDOG] = { .argument = "tsc=nowatchdog" },
	[CW_CURE_NORMAL_POLICY] = {
		.words = "if its real-time thread never sleeps, give that thread the normal policy",
	},
	[CW_CURE_RT_LIMIT] = {
		.words = "set kernel.sched_rt_runtime_us=-1, with which a real-time thread can "
			 "starve the kernel's threads",
		.sysctl = "kernel.sched_rt_runtime_us=-1",
	},
	[CW_CURE_NUMA_BALANCING] = { .sysctl = "kernel.numa_balancing=0" },
	[CW_CURE_WATCHDOG] = { .sysctl = "kernel.watchdog_cpumask=@" },
	[CW_CURE_KSM] = {
		.words = "write 0 to /sys/kernel/mm/ksm/run, and stop ksmtuned if it runs",
	},
	[CW_CURE_STEERING] = { .words = "take these CPUs out of @" },
	[CW_CURE_FAIR_SERVER] = {
		.words = "move @ off the real-time thread's CPU, since the fair server stops that "
			 "thread only for an ordinary one that waits there",
	},
	[CW_CURE_UNMAPPING] = {
		.words = "have @ unmap or protect memory less often, or move that work to another "
			 "process",
	},
	[CW_CURE_AUTHOR] = { .words = "stop @, or have it do this less often" },
	[CW_CURE_OWN_IO] = { .words = "do the I/O of @ from a thread on another CPU" },
	[CW_CURE_CPU_TIMER] = {
		.words = "remove its RLIMIT_CPU, or its timer on a clock of CPU time",
	},
	[CW_CURE_PROFILER] = { .words = "stop the profiler that samples these CPUs" },
	[CW_CURE_HYPERVISOR] = {
		.words = "give this machine's virtual CPUs dedicated CPUs of its host",
	},
	[CW_CURE_PREFAULT] = {
		.words = "have it touch its memory at the start and keep it, as mlockall() does",
	},
	[CW_CURE_MORE_MEMORY] = {
		.words = "raise its memory limit, or free memory on its NUMA node if it has no "
			 "limit",
	},
	[CW_CURE_RESERVE_HUGE] = { .words = "reserve its huge pages at boot, with hugepages=" },
	[CW_CURE_DISK] = {
		.words = "move its I/O out of the threads that must not wait, move other heavy users "
			 "off that disk, or give it a faster disk",
	},
	[CW_CURE_IO_LIMIT] = { .words = "raise or remove the limit in io.max of @" },
	[CW_CURE_OWN_WORK] = {
		.words = "this is the kernel's work for the workload's own network or disk traffic, "
			 "and is normal; to cut it, do that I/O from a thread on another CPU",
	},
	[CW_CURE_APPLIED] = { .words = "nothing is left to do, since @" },
};

static const enum cw_cure shield_cures[CW_SHIELD_COUNT] = {
	[CW_SHIELD_HOST] = CW_CURE_SHIELD_HOST,
	[CW_SHIELD_IRQ] = CW_CURE_SHIELD_IRQ,
	[CW_SHIELD_PARTITION] = CW_CURE_SHIELD_PARTITION,
};

struct cw_site cw_site_of_status(const json_t *status)
{
	struct cw_site site = {
		.is_unknown = !status,
		.is_cluster = *cw_json_text(status, "step"),
		.observes = strcmp(cw_json_text(status, "mode"), "observing") == 0,
		.follows_kubelet = strcmp(cw_json_text(status, "allocator"), "kubelet") == 0,
	};

	for (enum cw_shield shield = 0; shield < CW_SHIELD_COUNT; shield++)
		site.shields[shield] = json_is_true(
			cw_json_at(status, "shields", cw_shield_name(shield), "enabled"));
	return site;
}

void cw_cures_add(struct cw_cures *cures, enum cw_cure cure, const char *value)
{
	cures->values[cure] = cures->values[cure] ?: cw_json_from_text(value ?: "");
}

void cw_cures_clear(struct cw_cures *cures)
{
	for (enum cw_cure cure = 0; cure < CW_CURE_COUNT; cure++)
		json_decref(CW_TAKE_PTR(cures->values[cure]));
}

void cw_cures_copy(struct cw_cures *cures, const struct cw_cures *from, enum cw_cure cure)
{
	cures->values[cure] = cures->values[cure] ?: json_incref(from->values[cure]);
}

/* Returns a new string. A list of CPUs can be longer than any message. */
static json_t *fill(const char *text, const json_t *value)
{
	const char *mark = strchr(text, '@');

	if (!mark)
		return json_string(text);
	return json_sprintf("%.*s%s%s", (int)(mark - text), text, json_string_value(value),
			    mark + 1);
}

static void append(struct cw_error *text, const char *verb, const char *clause)
{
	cw_error_format(text, "%s%s%s%s", text->message, *text->message ? "; " : "", verb, clause);
}

/*
 * Two pieces of advice must not undo each other. Flags add up, but a shield that is on by default
 * must then be named too. A Helm value is replaced whole, so the advice there is to add to it.
 */
static void describe_shields(struct cw_error *text, const struct cw_cures *cures,
			     const struct cw_site *site)
{
	bool keeps_host_off = site->shields[CW_SHIELD_HOST] || site->shields[CW_SHIELD_PARTITION];
	const char *separator = site->is_cluster ? " and " : ",";
	bool is_wanted = false, is_new = false;
	struct cw_error list = { "" };

	for (enum cw_shield shield = 0; shield < CW_SHIELD_COUNT; shield++) {
		bool wants = cures->values[shield_cures[shield]];
		bool adds = wants &&
			    !(shield == CW_SHIELD_HOST ? keeps_host_off : site->shields[shield]);

		is_wanted |= wants;
		is_new |= adds;
		if (adds || (site->shields[shield] && !site->is_cluster))
			cw_error_format(&list, "%s%s%s", list.message,
					*list.message ? separator : "", cw_shield_name(shield));
	}
	if (is_wanted && site->observes && site->is_cluster)
		append(text, "set the Helm value step to ",
		       site->follows_kubelet ? "follow-kubelet" : "allocate");
	else if (is_wanted && site->observes)
		append(text, "", "run the agent without --observe");
	if (is_new && site->is_cluster)
		cw_error_format(&list, "%s to the Helm value shields", list.message);
	if (is_new)
		append(text,
		       site->is_cluster   ? "add "
		       : site->is_unknown ? "make sure that the agent runs, with --shield "
					  : "give the agent --shield ",
		       list.message);
}

static const char *words_for(const struct cure *cure, const struct cw_site *site)
{
	if (site->follows_kubelet && cure->beside_kubelet)
		return cure->beside_kubelet;
	return site->is_cluster && cure->on_cluster ? cure->on_cluster : cure->words;
}

struct cw_error cw_cures_describe(const struct cw_cures *cures, const struct cw_site *site)
{
	struct cw_error text = { "" };

	describe_shields(&text, cures, site);
	for (enum cw_cure id = 0; id < CW_CURE_COUNT; id++) {
		const struct cure *cure = &table[id];
		const char *words = words_for(cure, site) ?: cure->argument ?: cure->sysctl;
		json_auto_t *clause =
			words && cures->values[id] ? fill(words, cures->values[id]) : NULL;

		if (clause)
			append(&text,
			       cure->words      ? ""
			       : cure->argument ? "boot with "
						: "set ",
			       json_string_value(clause));
	}
	return text;
}

struct cw_error cw_cure_describe(enum cw_cure cure, const char *value, const struct cw_site *site)
{
	CW_AUTO(cw_cures_clear) struct cw_cures cures = { 0 };

	cw_cures_add(&cures, cure, value);
	return cw_cures_describe(&cures, site);
}

static json_t *join(const struct cw_cures *cures, bool is_sysctl)
{
	json_t *all = json_string("");

	for (enum cw_cure id = 0; id < CW_CURE_COUNT; id++) {
		const char *text = is_sysctl ? table[id].sysctl : table[id].argument;
		json_auto_t *part =
			text && cures->values[id] ? fill(text, cures->values[id]) : NULL;
		const char *before = json_string_value(all) ?: "";

		if (part)
			json_decref(CW_TAKE(all, json_sprintf("%s%s%s%s", before,
							      *before && !is_sysctl ? " " : "",
							      json_string_value(part),
							      is_sysctl ? "\n" : "")));
	}
	return all;
}

json_t *cw_cures_kernel_command_line(const struct cw_cures *cures)
{
	return join(cures, false);
}

json_t *cw_cures_sysctl_file(const struct cw_cures *cures)
{
	return join(cures, true);
}
