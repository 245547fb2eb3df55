/* What the files of the audit share. */
#pragma once

#include "base/text.h"
#include "kernel/command_line.h"
#include "report/audit.h"
#include "report/finding.h"

#define CW_CPU_DIR "/sys/devices/system/cpu"

struct cw_line {
	char line[4096];
};

/* The first line of a file. Returns false, and an empty line, if it cannot be read. */
bool cw_audit_read(const struct cw_audit *audit, struct cw_line *text, const char *format, ...)
	CW_PRINTF(3, 4);

/*
 * Parse a CPU list: the first as the kernel prints it, the second as on the kernel's command line.
 */
struct cw_cpuset cw_audit_cpus(const char *list);
struct cw_cpuset cw_audit_boot_cpus(const struct cw_audit *audit, const char *list);

/* One of the kernel's arguments. Returns false if it was booted without. */
bool cw_audit_argument(const struct cw_audit *audit, const char *name,
		       struct cw_argument *argument);

struct cw_cpuset cw_audit_tickless_cpus(const struct cw_audit *audit);

/* The audited CPUs and `already`, less CPU 0 if the kernel would have none left for itself. */
struct cw_cpuset cw_audit_to_isolate(const struct cw_audit *audit, const struct cw_cpuset *already);

typedef void cw_audit_check(const struct cw_audit *audit, struct cw_finding *finding);

/* audit_cpus.c */
cw_audit_check cw_audit_tick, cw_audit_rcu, cw_audit_real_time, cw_audit_governor,
	cw_audit_idle_states, cw_audit_clocksource, cw_audit_watchdogs;

/* audit_interrupts.c */
cw_audit_check cw_audit_interrupts, cw_audit_workqueues, cw_audit_packet_steering;
