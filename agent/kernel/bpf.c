#include "kernel/bpf.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/features.h"
#include "kernel/pinned_maps.h"
#include "kernel/task_records.h"
#include "warden.skel.h"

#define RING_BATCH 64
/* Handling one thread event can take several system calls. */
#define THREAD_RING_BATCH 8
/* The kernel's PID_MAX_LIMIT. */
#define MAX_TASKS (4 * 1024 * 1024)

_Static_assert(CW_ABI_CPUS == CW_MAX_CPUS, "masks are copied as they are");

struct ring_reader {
	struct ring_buffer *buffer;
	cw_ring_handler *handler;
	void *context;
	int budget;
};

struct cw_bpf {
	struct warden *skeleton;
	const char *pin_dir;
	int pin_lock_fd;
	int possible_cpus;
	struct cw_meters meters;
	struct cw_probes *probes;
	struct ring_reader readers[CW_RING_COUNT];
};

/* The verifier's log runs to pages, and our errors are one line. */
static CW_PRINTF(2, 0) int print_if_asked(CW_UNUSED enum libbpf_print_level level,
					  const char *format, va_list arguments)
{
	return getenv("CPUWARDEN_DEBUG_BPF") ? vfprintf(stderr, format, arguments) : 0;
}

static int take_record(void *context, void *record, CW_UNUSED size_t size)
{
	struct ring_reader *reader = context;

	reader->handler(record, reader->context);
	return --reader->budget > 0 ? 0 : -EAGAIN;
}

static int configure(struct cw_bpf *bpf, const struct cw_hierarchy *hierarchy,
		     struct cw_error *error)
{
	CW_AUTO_CLOSE int records = cw_pinned_maps_open(bpf->pin_dir, "tasks");
	struct warden *skeleton = bpf->skeleton;
	struct bpf_map *by_cpu[] = { skeleton->maps.cpus, skeleton->maps.meters,
				     skeleton->maps.stalls, skeleton->maps.runqueues,
				     skeleton->maps.activities };
	int cpus, r;

	bpf->possible_cpus = libbpf_num_possible_cpus();
	if (bpf->possible_cpus < 0)
		return cw_fail(error, bpf->possible_cpus,
			       "cannot read /sys/devices/system/cpu/possible: %s",
			       strerror(-bpf->possible_cpus));
	cpus = bpf->possible_cpus < CW_MAX_CPUS ? bpf->possible_cpus : CW_MAX_CPUS;

	skeleton->rodata->hierarchy_id = hierarchy->cpuset_id;
	skeleton->rodata->agent_pid = (__u32)getpid();
	skeleton->rodata->mask_words = (__u32)(cpus + 63) / 64;
	for (size_t i = 0; i < CW_ARRAY_SIZE(by_cpu); i++)
		(void)bpf_map__set_max_entries(by_cpu[i], (__u32)cpus);
	bpf->meters.count = cpus;
	if (records < 0)
		return 0;
	r = bpf_map__reuse_fd(skeleton->maps.tasks, records);
	if (r < 0)
		return cw_fail(error, r, "cannot take over the map of tasks pinned in %s: %s",
			       bpf->pin_dir, strerror(-r));
	return 0;
}

static size_t size_of(const struct bpf_map *array)
{
	return (size_t)bpf_map__max_entries(array) * bpf_map__value_size(array);
}

static void *map_array(const struct bpf_map *array)
{
	void *memory = mmap(NULL, size_of(array), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(array), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int map_into_memory(struct cw_bpf *bpf, struct cw_error *error)
{
	const struct warden *skeleton = bpf->skeleton;
	LIBBPF_OPTS(bpf_test_run_opts, answer);

	bpf->meters.each = map_array(skeleton->maps.meters);
	bpf->meters.stalls = bpf->meters.each ? map_array(skeleton->maps.stalls) : NULL;
	if (!bpf->meters.stalls)
		return cw_fail(error, cw_errno(), "cannot map a BPF array: %m");
	bpf->meters.is_metered = skeleton->bss->is_metered;
	bpf->meters.generation = &skeleton->bss->generation;
	bpf->meters.flush_fd = bpf_program__fd(skeleton->progs.cw_flush);
	(void)bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.cw_sees_waits), &answer);
	bpf->meters.sees_waits = answer.retval;

	for (int ring = 0; ring < CW_RING_COUNT; ring++) {
		struct ring_reader *reader = &bpf->readers[ring];

		reader->buffer =
			ring_buffer__new(cw_bpf_ring_fd(bpf, ring), take_record, reader, NULL);
		if (!reader->buffer)
			return cw_fail(error, cw_errno(), "cannot map a BPF ring buffer: %m");
	}
	return 0;
}

/* libbpf has copied what it needs. The pages are the program file's, so nothing is lost. */
static void page_out_object(void)
{
	size_t size, page = (size_t)getpagesize();
	char *start = (char *)warden__elf_bytes(&size);
	size_t skipped = -(uintptr_t)start % page;

	(void)madvise(start + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

int cw_bpf_load(const struct cw_hierarchy *hierarchy, const char *pin_dir, struct cw_bpf **result,
		struct cw_error *error)
{
	CW_AUTO(cw_bpf_free) struct cw_bpf *bpf = calloc(1, sizeof(*bpf));
	int r;

	if (!bpf)
		return cw_fail_oom(error);
	bpf->pin_lock_fd = -1;
	if (access(CW_KERNEL_BTF, R_OK) < 0)
		return cw_fail(error, cw_errno(),
			       "this kernel has no BTF (" CW_KERNEL_BTF
			       ": %m); use one built with CONFIG_DEBUG_INFO_BTF=y");
	r = cw_pinned_maps_check(pin_dir, error);
	if (r < 0)
		return r;

	libbpf_set_print(print_if_asked);
	bpf->pin_dir = pin_dir;
	bpf->skeleton = warden__open();
	if (!bpf->skeleton)
		return cw_fail(
			error, cw_errno(),
			"cannot open our BPF programs: %m; set CPUWARDEN_DEBUG_BPF=1 to see why");
	r = configure(bpf, hierarchy, error);
	if (r < 0)
		return r;
	r = warden__load(bpf->skeleton);
	if (r < 0)
		return cw_kernel_explain_refusal(r, error);
	page_out_object();
	r = map_into_memory(bpf, error);
	if (r < 0)
		return r;
	*result = CW_TAKE_PTR(bpf);
	return 0;
}

void cw_bpf_set_reserved(struct cw_bpf *bpf, const struct cw_cpuset *reserved)
{
	memcpy(bpf->skeleton->bss->reserved_mask, reserved->words, sizeof(reserved->words));
}

void cw_bpf_set_stall_threshold(struct cw_bpf *bpf, uint64_t ns)
{
	bpf->skeleton->bss->threshold_ns = ns;
}

int cw_bpf_start(struct cw_bpf *bpf, const struct cw_cpuset *reserved, bool with_cgroup_events,
		 struct cw_error *error)
{
	const struct warden *skeleton = bpf->skeleton;
	const struct bpf_map *pinned[] = { skeleton->maps.cgroups, skeleton->maps.cpus,
					   skeleton->maps.tasks, skeleton->maps.counters,
					   skeleton->maps.meters };
	struct bpf_program *announcers[] = { skeleton->progs.cw_made, skeleton->progs.cw_removed,
					     skeleton->progs.cw_entered,
					     skeleton->progs.cw_born_into };
	int r;

	for (size_t i = 0; i < CW_ARRAY_SIZE(announcers); i++)
		bpf_program__set_autoattach(announcers[i], with_cgroup_events);
	bpf->pin_lock_fd = cw_pinned_maps_prepare(bpf->pin_dir, error);
	if (bpf->pin_lock_fd < 0)
		return bpf->pin_lock_fd;
	cw_bpf_set_reserved(bpf, reserved);
	cw_pinned_maps_visit_others(bpf->pin_dir, "tasks", cw_task_records_copy,
				    bpf_map__fd(skeleton->maps.tasks));
	r = warden__attach(bpf->skeleton)
		    ?: cw_probes_attach(skeleton->obj, bpf->meters.count, &bpf->probes);
	if (r < 0)
		return cw_fail(error, r,
			       "cannot attach to the kernel's tracepoints: %s; "
			       "set CPUWARDEN_DEBUG_BPF=1 to see why",
			       strerror(-r));
	for (size_t i = 0; r == 0 && i < CW_ARRAY_SIZE(pinned); i++)
		r = cw_pinned_maps_replace(bpf->pin_dir, bpf_map__name(pinned[i]),
					   bpf_map__fd(pinned[i]), error);
	return r < 0 ? r : cw_pinned_maps_remove_others(bpf->pin_dir, error);
}

void cw_bpf_free(struct cw_bpf **bpf)
{
	if (!*bpf)
		return;
	for (int ring = 0; ring < CW_RING_COUNT; ring++)
		ring_buffer__free((*bpf)->readers[ring].buffer);
	if ((*bpf)->meters.each)
		(void)munmap((void *)(*bpf)->meters.each, size_of((*bpf)->skeleton->maps.meters));
	if ((*bpf)->meters.stalls)
		(void)munmap((void *)(*bpf)->meters.stalls, size_of((*bpf)->skeleton->maps.stalls));
	cw_probes_free(&(*bpf)->probes);
	warden__destroy((*bpf)->skeleton);
	cw_close(&(*bpf)->pin_lock_fd);
	cw_free(bpf);
}

int cw_bpf_allow(struct cw_bpf *bpf, uint64_t id, const char *path, const char *name,
		 const struct cw_cpuset *cpus)
{
	struct cw_cgroup_entry entry = { 0 };
	struct cw_cpulist list;
	int level = 0, r;

	for (; *path; path++)
		level += *path == '/';
	if (level < bpf->skeleton->data->top_level)
		bpf->skeleton->data->top_level = level;

	cw_text_escape(entry.container, sizeof(entry.container), name);
	(void)cw_text_copy(entry.allowed_cpus, sizeof(entry.allowed_cpus),
			   cw_cpuset_format(cpus, &list));
	memcpy(entry.allowed_mask, cpus->words, sizeof(entry.allowed_mask));
	r = bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.cgroups), &id, &entry, BPF_ANY);
	cw_meters_void_verdicts(&bpf->meters);
	return r;
}

void cw_bpf_forget(struct cw_bpf *bpf, uint64_t id)
{
	(void)bpf_map_delete_elem(bpf_map__fd(bpf->skeleton->maps.cgroups), &id);
	(void)bpf_map_delete_elem(bpf_map__fd(bpf->skeleton->maps.awaited), &id);
	cw_meters_void_verdicts(&bpf->meters);
	(void)cw_bpf_let_leave(bpf, id, false);
}

void cw_bpf_set_cpu(struct cw_bpf *bpf, int cpu, const struct cw_cpu_entry *entry)
{
	(void)bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.cpus), &cpu, entry, BPF_ANY);
}

int cw_bpf_follow(struct cw_bpf *bpf, uint64_t id, enum cw_following following)
{
	int fd = bpf_map__fd(bpf->skeleton->maps.followed);
	int r = following ? bpf_map_update_elem(fd, &id, &(__u8){ following }, BPF_ANY)
			  : bpf_map_delete_elem(fd, &id);

	cw_meters_void_verdicts(&bpf->meters);
	return r;
}

int cw_bpf_note_thread(struct cw_bpf *bpf, pid_t tid, const struct cw_thread_entry *entry)
{
	int r = bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.threads), &tid, entry, BPF_ANY);

	cw_meters_void_verdicts(&bpf->meters);
	return r;
}

bool cw_bpf_knows_thread(struct cw_bpf *bpf, pid_t tid, uint64_t container_id)
{
	struct cw_thread_entry entry;

	return bpf_map_lookup_elem(bpf_map__fd(bpf->skeleton->maps.threads), &tid, &entry) == 0 &&
	       entry.container_id == container_id;
}

void cw_bpf_forget_thread(struct cw_bpf *bpf, pid_t tid)
{
	(void)bpf_map_delete_elem(bpf_map__fd(bpf->skeleton->maps.threads), &tid);
	cw_meters_void_verdicts(&bpf->meters);
}

uint64_t cw_bpf_thread_events_lost(const struct cw_bpf *bpf)
{
	return __atomic_load_n(&bpf->skeleton->bss->thread_events_lost, __ATOMIC_SEQ_CST);
}

void cw_bpf_set_peer(struct cw_bpf *bpf, int cpu, int peer)
{
	const struct cw_runqueue queue = { peer >= 0, (__u32)peer, (__u32)peer,
					   .load = CW_FULL_LOAD };
	LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = (__u32)cpu);

	(void)bpf_map_update_elem(bpf_map__fd(bpf->skeleton->maps.runqueues), &cpu, &queue,
				  BPF_ANY);
	cw_meters_void_verdicts(&bpf->meters);
	if (peer >= 0)
		(void)bpf_prog_test_run_opts(bpf_program__fd(bpf->skeleton->progs.cw_weigh), &run);
}

void cw_bpf_acknowledge(struct cw_bpf *bpf, pid_t tid)
{
	(void)bpf_map_delete_elem(bpf_map__fd(bpf->skeleton->maps.reported), &tid);
}

void cw_bpf_set_on_escape(struct cw_bpf *bpf, enum cw_on_escape on_escape)
{
	bpf->skeleton->bss->all_may_leave = on_escape == CW_ON_ESCAPE_REPORT;
	bpf->skeleton->bss->init_may_move = on_escape == CW_ON_ESCAPE_AUTO;
}

int cw_bpf_let_leave(struct cw_bpf *bpf, uint64_t id, bool may_leave)
{
	int fd = bpf_map__fd(bpf->skeleton->maps.lenient);

	if (may_leave)
		return bpf_map_update_elem(fd, &id, &may_leave, BPF_ANY);
	(void)bpf_map_delete_elem(fd, &id);
	return 0;
}

struct cw_task_entry cw_bpf_record_of(struct cw_bpf *bpf, int pidfd)
{
	struct cw_task_entry record = { 0 };

	(void)bpf_map_lookup_elem(bpf_map__fd(bpf->skeleton->maps.tasks), &pidfd, &record);
	return record;
}

uint64_t cw_bpf_departures(const struct cw_bpf *bpf)
{
	return __atomic_load_n(&bpf->skeleton->bss->departures, __ATOMIC_SEQ_CST);
}

bool cw_bpf_wants_scan(struct cw_bpf *bpf)
{
	return __atomic_exchange_n(&bpf->skeleton->bss->scan_wanted, false, __ATOMIC_SEQ_CST);
}

void cw_bpf_census_begin(struct cw_bpf *bpf, uint64_t id)
{
	__atomic_store_n(&bpf->skeleton->bss->census_id, id, __ATOMIC_SEQ_CST);
	__atomic_store_n(&bpf->skeleton->bss->census_disturbed, false, __ATOMIC_SEQ_CST);
}

bool cw_bpf_census_is_disturbed(const struct cw_bpf *bpf)
{
	return __atomic_load_n(&bpf->skeleton->bss->census_disturbed, __ATOMIC_SEQ_CST);
}

int cw_bpf_census_list(struct cw_bpf *bpf, struct cw_member **members)
{
	CW_AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(bpf->skeleton->links.cw_census));
	char *bytes;
	size_t size;
	int r = fd < 0 ? fd : cw_file_read_fd(fd, MAX_TASKS * sizeof(**members), &bytes, &size);

	if (r < 0)
		return r;
	*members = (void *)bytes;
	return (int)(size / sizeof(**members));
}

const struct cw_meters *cw_bpf_meters(const struct cw_bpf *bpf)
{
	return &bpf->meters;
}

struct cw_probes *cw_bpf_probes(const struct cw_bpf *bpf)
{
	return bpf->probes;
}

struct bpf_object *cw_bpf_object(const struct cw_bpf *bpf)
{
	return bpf->skeleton->obj;
}

uint64_t cw_bpf_sources_dropped(const struct cw_bpf *bpf)
{
	return __atomic_load_n(&bpf->skeleton->bss->sources_dropped, __ATOMIC_RELAXED);
}

bool cw_bpf_find_exit(struct cw_bpf *bpf, pid_t pid, struct cw_exit_entry *entry)
{
	int fd = bpf_map__fd(bpf->skeleton->maps.exits);
	__u32 slot = (__u32)pid % CW_ABI_EXITS;
	struct cw_exit_entry again;

	/* Another exit may be taking the slot, and the copy is not atomic. */
	return bpf_map_lookup_elem(fd, &slot, entry) == 0 && entry->pid == (__u32)pid &&
	       bpf_map_lookup_elem(fd, &slot, &again) == 0 &&
	       memcmp(entry, &again, sizeof(again)) == 0;
}

static int scan_tasks(struct cw_bpf *bpf)
{
	CW_AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(bpf->skeleton->links.cw_scan));
	char nothing;

	if (fd < 0)
		return fd;
	/*
	 * The program writes nothing, so read() returns only after the last task, or with EAGAIN
	 * after each million tasks.
	 */
	while (read(fd, &nothing, 1) < 0)
		if (errno != EAGAIN && errno != EINTR)
			return cw_errno();
	return 0;
}

int cw_bpf_scan_tasks(struct cw_bpf *bpf)
{
	int r;

	__atomic_store_n(&bpf->skeleton->bss->is_scanning, true, __ATOMIC_SEQ_CST);
	r = scan_tasks(bpf);
	__atomic_store_n(&bpf->skeleton->bss->is_scanning, false, __ATOMIC_SEQ_CST);
	return r;
}

int cw_bpf_read_counters(struct cw_bpf *bpf, struct cw_bpf_counters *total)
{
	CW_AUTO_FREE struct cw_bpf_counters *each =
		calloc((size_t)bpf->possible_cpus, sizeof(*each));
	__u32 key = 0;
	int r;

	if (!each)
		return -ENOMEM;
	r = bpf_map_lookup_elem(bpf_map__fd(bpf->skeleton->maps.counters), &key, each);
	if (r < 0)
		return r;
	*total = (struct cw_bpf_counters){ 0 };
	for (int cpu = 0; cpu < bpf->possible_cpus; cpu++) {
		total->sightings_dropped += each[cpu].sightings_dropped;
		total->sightings_deduplicated += each[cpu].sightings_deduplicated;
		total->cgroup_events_dropped += each[cpu].cgroup_events_dropped;
		total->task_records_failed += each[cpu].task_records_failed;
	}
	return 0;
}

int cw_bpf_ring_fd(struct cw_bpf *bpf, enum cw_ring ring)
{
	const struct bpf_map *rings[CW_RING_COUNT] = {
		[CW_RING_VIOLATIONS] = bpf->skeleton->maps.sightings,
		[CW_RING_THREADS] = bpf->skeleton->maps.thread_events,
		[CW_RING_CGROUP_EVENTS] = bpf->skeleton->maps.cgroup_events,
		[CW_RING_SAMPLES] = bpf->skeleton->maps.samples,
	};

	return bpf_map__fd(rings[ring]);
}

bool cw_bpf_ring_read(struct cw_bpf *bpf, enum cw_ring ring, cw_ring_handler *handler,
		      void *context)
{
	struct ring_reader *reader = &bpf->readers[ring];

	reader->handler = handler;
	reader->context = context;
	reader->budget = ring == CW_RING_THREADS ? THREAD_RING_BATCH : RING_BATCH;
	return ring_buffer__consume(reader->buffer) < 0;
}
