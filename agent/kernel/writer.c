#include "kernel/writer.h"

#include <string.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

static void describe_exited(const struct cw_exit_entry *entry, struct cw_writer *writer)
{
	const char *name = entry->cgroup;
	char inner[CW_CGROUP_PATH_SIZE] = "";

	(void)cw_text_copy(writer->command, sizeof(writer->command), entry->command);
	(void)cw_text_copy(writer->cgroup, sizeof(writer->cgroup), "/");
	for (int level = 0; level < entry->cgroup_names; level++, name += strlen(name) + 1) {
		if (snprintf(writer->cgroup, sizeof(writer->cgroup), "/%s%s", name, inner) < 0)
			break;
		(void)cw_text_copy(inner, sizeof(inner), writer->cgroup);
	}
	if (entry->cgroup_names < entry->cgroup_levels)
		writer->cgroup[0] = '\0';
}

struct cw_writer cw_writer_identify(struct cw_bpf *bpf, pid_t pid, uint64_t written_by_ns)
{
	struct cw_writer unknown = { .pid = pid }, writer = unknown;
	struct cw_process_stat stat;
	int64_t written_by;
	struct cw_exit_entry entry;
	bool is_alive;

	if (pid <= 0)
		return unknown;
	written_by = cw_process_ticks(cw_clock_to_boot(written_by_ns));
	(void)cw_process_name(pid, writer.command, sizeof(writer.command));
	(void)cw_hierarchy_whereabouts(pid, writer.cgroup);
	/* Read the start time last, so that it proves the reads above were of the same process. */
	is_alive = cw_process_read_stat(pid, &stat) == 0 && stat.start_ticks <= written_by;

	if (!cw_bpf_find_exit(bpf, pid, &entry))
		return is_alive ? writer : unknown;
	/* If two processes had the pid by then, either may have made the write. */
	if (entry.is_reused || cw_process_ticks(entry.start_ns) > written_by ||
	    (is_alive && cw_process_ticks(entry.start_ns) != stat.start_ticks))
		return unknown;
	/* Prefer BPF's exit record, because on v1 /proc shows a zombie in the root cgroup. */
	describe_exited(&entry, &writer);
	return writer;
}
