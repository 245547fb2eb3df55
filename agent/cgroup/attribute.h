/*
 * State about one cgroup is kept in extended attributes of its directory or its files. That state
 * survives a crash of the agent, and goes away with the cgroup. docs/dev/formats.md has the
 * formats.
 */
#pragma once

#include <stddef.h>

#define CW_ATTRIBUTE_AFFINITY "trusted.cpuwarden.affinity"
#define CW_ATTRIBUTE_CHOICE "trusted.cpuwarden.choice"
#define CW_ATTRIBUTE_ENABLED "trusted.cpuwarden.enabled"
#define CW_ATTRIBUTE_ORIGINAL "trusted.cpuwarden.original"
#define CW_ATTRIBUTE_PARTITION "trusted.cpuwarden.partition"
#define CW_ATTRIBUTE_PIN "trusted.cpuwarden.pin"
#define CW_ATTRIBUTE_PLACED "trusted.cpuwarden.placed"
#define CW_ATTRIBUTE_REQUEST "trusted.cpuwarden.request"
#define CW_ATTRIBUTE_THREAD_PREFIX "trusted.cpuwarden.thread."
#define CW_ATTRIBUTE_THREADS "trusted.cpuwarden.threads"
#define CW_ATTRIBUTE_TRIMMED "trusted.cpuwarden.trimmed"
#define CW_ATTRIBUTE_UNFILTERED "trusted.cpuwarden.unfiltered"
#define CW_ATTRIBUTE_WITHHELD "trusted.cpuwarden.withheld"
#define CW_ATTRIBUTE_WORKLOAD "trusted.cpuwarden.workload"

/* Each returns 0 or -errno: -ENODATA if there is none to read. */
int cw_attribute_read(int fd, const char *name, char *text, size_t size);
int cw_attribute_write(int fd, const char *name, const char *text);
void cw_attribute_remove(int fd, const char *name);
