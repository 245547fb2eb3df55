#include "kernel/features.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/host.h"

#define LOCKDOWN_FILE "/sys/kernel/security/lockdown"

static bool forbids_reading_memory(void)
{
	CW_AUTO_FREE char *modes = NULL;

	return cw_file_read(AT_FDCWD, CW_HOST_PATH(LOCKDOWN_FILE), 4096, &modes, NULL) == 0 &&
	       strstr(modes, "[confidentiality]");
}

static bool lacks_task_storage(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_task_storage_get,
				       NULL) == 0;
}

int cw_kernel_explain_refusal(int code, struct cw_error *error)
{
	struct utsname kernel = { 0 };

	/*
	 * libbpf returns -ESRCH for any failure to read the kernel's BTF, so find the real error.
	 */
	if (code == -ESRCH) {
		struct btf *btf = btf__parse_raw(CW_KERNEL_BTF);

		code = btf ? code : cw_errno();
		btf__free(btf);
	}
	if (cw_is_shortage(code))
		return cw_fail(error, code, "cannot load our BPF programs: %s", strerror(-code));
	if (forbids_reading_memory())
		return cw_fail(
			error, code,
			"this kernel is in lockdown (confidentiality), which forbids our BPF "
			"programs to read its memory; boot with lockdown=integrity");
	if (code == -EPERM)
		return cw_fail(error, code,
			       "not allowed to load BPF programs; run as root with all "
			       "capabilities (in a pod, privileged: true)");
	(void)uname(&kernel);
	if (lacks_task_storage())
		return cw_fail(error, code,
			       "Linux %s has no task storage for BPF tracing programs, which we "
			       "need; use a newer kernel, such as 6.1",
			       kernel.release);
	return cw_fail(
		error, code,
		"Linux %s rejects our BPF programs: %s; set CPUWARDEN_DEBUG_BPF=1 to see why",
		kernel.release, strerror(-code));
}

/* The type of the member `name` of the struct `type`, or NULL. */
static const struct btf_type *member_type(const struct btf *btf, const struct btf_type *type,
					  const char *name)
{
	for (int i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = btf_members(type) + i;

		if (strcmp(btf__name_by_offset(btf, member->name_off), name) == 0)
			return btf__type_by_id(btf, (__u32)btf__resolve_type(btf, member->type));
	}
	return NULL;
}

static const struct btf_type *find_struct(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_STRUCT);

	return id > 0 ? btf__type_by_id(btf, (__u32)id) : NULL;
}

/* Under PREEMPT_RT a spinlock_t wraps an rt_mutex, in a member "lock" that other spinlocks lack. */
bool cw_btf_has_sleeping_rings(const struct btf *btf)
{
	return member_type(btf, member_type(btf, find_struct(btf, "bpf_ringbuf"), "spinlock"),
			   "lock");
}

bool cw_kernel_has_sleeping_rings(void)
{
	struct btf *btf = btf__parse_raw(CW_KERNEL_BTF);
	bool can_sleep = btf && cw_btf_has_sleeping_rings(btf);

	btf__free(btf);
	return can_sleep;
}

struct cw_scheduler_features cw_kernel_scheduler_features(void)
{
	struct btf *btf = btf__parse_raw(CW_KERNEL_BTF);
	struct cw_scheduler_features features = { 0 };

	if (!btf)
		return features;
	features.has_fair_server = member_type(btf, find_struct(btf, "rq"), "fair_server");
	features.ignores_rt_limit = features.has_fair_server &&
				    !member_type(btf, find_struct(btf, "rt_rq"), "rt_throttled");
	features.ticks_for_quota =
		btf__find_by_name_kind(btf, "cfs_task_bw_constrained", BTF_KIND_FUNC) > 0;
	btf__free(btf);
	return features;
}
