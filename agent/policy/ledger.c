#include "policy/ledger.h"

#include <string.h>
#include <sys/param.h>

#include "policy/draft.h"
#include "policy/selection.h"

struct cw_ledger {
	struct cw_policy policy;
	struct cw_cpuset reservation;  /* as configured, including CPUs now offline */
	struct cw_cpuset exclusive;    /* all that the entries hold */
	struct cw_assignment *entries; /* oldest first */
	size_t count;
	size_t room;
};

const char *cw_refusal_reason_name(enum cw_refusal_reason reason)
{
	static const char *const names[] = {
		[CW_REFUSAL_UNEXPECTED_ADMISSION] = "UnexpectedAdmissionError",
		[CW_REFUSAL_SMT_ALIGNMENT] = "SMTAlignmentError",
		[CW_REFUSAL_TOPOLOGY_AFFINITY] = "TopologyAffinityError",
		[CW_REFUSAL_INFEASIBLE] = "Infeasible",
		[CW_REFUSAL_UNSCHEDULABLE] = "Unschedulable",
		[CW_REFUSAL_ON_HOST] = "",
	};

	return names[reason];
}

struct cw_error cw_refusal_text(const struct cw_refusal *refusal)
{
	struct cw_error text;

	if (refusal->reason == CW_REFUSAL_ON_HOST)
		return refusal->error;
	cw_error_format(&text, "%s: %s", cw_refusal_reason_name(refusal->reason),
			refusal->error.message);
	return text;
}

int cw_ledger_new(const struct cw_topology *topology, const struct cw_policy_config *config,
		  struct cw_ledger **ledger, struct cw_error *error)
{
	CW_AUTO(cw_ledger_free) struct cw_ledger *fresh = calloc(1, sizeof(*fresh));
	int r;

	if (!fresh)
		return cw_fail_oom(error);
	r = cw_policy_init(&fresh->policy, topology, config, error);
	if (r < 0)
		return r;
	/* Checked only at the start, because CPUs that go offline later may come back. */
	if (!cw_cpuset_is_empty(&config->exclusive_cpus) &&
	    cw_cpuset_is_empty(&fresh->policy.assignable))
		return cw_fail(
			error, -EINVAL,
			"--exclusive-cpus comes to %.200s, and each of those is reserved%s or "
			"not online: choose among %.200s",
			CW_CPULIST(&config->exclusive_cpus),
			cw_cpuset_is_empty(&config->mixed_cpus) ? "" : ", mixed",
			CW_CPULIST(&topology->online));
	if (!cw_cpuset_is_empty(&config->mixed_cpus) &&
	    !cw_cpuset_overlaps(&config->mixed_cpus, &topology->online))
		return cw_fail(error, -EINVAL,
			       "none of --mixed-cpus %.200s is online: choose among %.200s",
			       CW_CPULIST(&config->mixed_cpus), CW_CPULIST(&topology->online));
	fresh->reservation = fresh->policy.reserved;
	*ledger = CW_TAKE_PTR(fresh);
	return 0;
}

void cw_ledger_free(struct cw_ledger **ledger)
{
	if (!*ledger)
		return;
	cw_policy_clear(&(*ledger)->policy);
	free((*ledger)->entries);
	cw_free(ledger);
}

bool cw_ledger_trim(const struct cw_ledger *ledger, struct cw_assignment *assignment)
{
	const struct cw_cpuset *online = &cw_ledger_topology(ledger)->online;

	assignment->cpus = cw_cpuset_and(&assignment->cpus, online);
	assignment->promised = cw_cpuset_and(&assignment->promised, online);
	if (cw_cpuset_is_empty(&assignment->promised))
		assignment->promised = assignment->cpus;
	return !cw_cpuset_is_empty(&assignment->cpus);
}

struct cw_cpuset cw_ledger_held(const struct cw_ledger *ledger,
				const struct cw_assignment *assignment)
{
	return cw_held_by(&ledger->policy, assignment);
}

static void recount(struct cw_ledger *ledger)
{
	ledger->exclusive = (struct cw_cpuset){ 0 };
	for (size_t i = 0; i < ledger->count; i++) {
		struct cw_cpuset held = cw_ledger_held(ledger, &ledger->entries[i]);

		ledger->exclusive = cw_cpuset_or(&ledger->exclusive, &held);
	}
}

/* `wanted` must list its reserved CPUs, and may list offline ones. */
static int replace_policy(struct cw_ledger *ledger, const struct cw_topology *topology,
			  const struct cw_policy_config *wanted, struct cw_error *error)
{
	CW_AUTO(cw_policy_clear) struct cw_policy other = { 0 };
	struct cw_policy_config config = *wanted;
	int r;

	config.reserved_cpus = cw_cpuset_and(&wanted->reserved_cpus, &topology->online);
	if (config.cpu_policy == CW_CPU_POLICY_STATIC && cw_cpuset_is_empty(&config.reserved_cpus))
		return cw_fail(error, -EINVAL,
			       "all of the reserved CPUs (%.200s) are offline or withheld",
			       CW_CPULIST(&wanted->reserved_cpus));
	r = cw_policy_init(&other, topology, &config, error);
	if (r < 0)
		return r;
	ledger->reservation = wanted->reserved_cpus;
	other = CW_TAKE(ledger->policy, other);
	return 0;
}

int cw_ledger_set_config(struct cw_ledger *ledger, const struct cw_policy_config *config,
			 struct cw_error *error)
{
	if (config->cpu_policy != ledger->policy.config.cpu_policy)
		return cw_fail(error, -EINVAL, "the CPU manager policy cannot change in place");
	return replace_policy(ledger, cw_ledger_topology(ledger), config, error);
}

int cw_ledger_set_topology(struct cw_ledger *ledger, const struct cw_topology *topology,
			   struct cw_error *error)
{
	struct cw_policy_config config = ledger->policy.config;
	size_t before = ledger->count;
	int r;

	config.reserved_cpus = ledger->reservation;
	r = replace_policy(ledger, topology, &config, error);
	if (r < 0)
		return r;

	ledger->count = 0;
	for (size_t i = 0; i < before; i++)
		if (cw_ledger_trim(ledger, &ledger->entries[i]))
			ledger->entries[ledger->count++] = ledger->entries[i];
	recount(ledger);
	return 0;
}

const struct cw_topology *cw_ledger_topology(const struct cw_ledger *ledger)
{
	return &ledger->policy.layout.topology;
}

const struct cw_policy_config *cw_ledger_config(const struct cw_ledger *ledger)
{
	return &ledger->policy.config;
}

struct cw_cpuset cw_ledger_reservation(const struct cw_ledger *ledger)
{
	return ledger->policy.reserved;
}

struct cw_cpuset cw_ledger_reserved(const struct cw_ledger *ledger)
{
	struct cw_cpuset reserved = cw_cpuset_minus(&ledger->policy.reserved, &ledger->exclusive);
	struct cw_cpuset unowned;

	if (!cw_cpuset_is_empty(&reserved) || cw_cpuset_is_empty(&ledger->policy.reserved))
		return reserved;
	/* The system and the sharers must have somewhere to run. */
	unowned = cw_cpuset_minus(&cw_ledger_topology(ledger)->online, &ledger->exclusive);
	if (!cw_cpuset_is_empty(&unowned))
		cw_cpuset_add(&reserved, cw_cpuset_next(&unowned, -1));
	return reserved;
}

struct cw_cpuset cw_ledger_exclusive(const struct cw_ledger *ledger)
{
	return ledger->exclusive;
}

struct cw_cpuset cw_ledger_available(const struct cw_ledger *ledger)
{
	struct cw_cpuset taken = cw_ledger_reserved(ledger);

	taken = cw_cpuset_or(&taken, &ledger->exclusive);
	return cw_cpuset_minus(&ledger->policy.assignable, &taken);
}

struct cw_cpuset cw_ledger_isolated(const struct cw_ledger *ledger)
{
	if (!ledger->policy.config.exclusive_cpus_are_isolated)
		return (struct cw_cpuset){ 0 };
	return cw_ledger_available(ledger);
}

struct cw_cpuset cw_ledger_shared(const struct cw_ledger *ledger)
{
	struct cw_cpuset others = cw_ledger_isolated(ledger), reserved = cw_ledger_reserved(ledger);

	if (ledger->policy.config.cpu_policy == CW_CPU_POLICY_NONE)
		return (struct cw_cpuset){ 0 };
	others = cw_cpuset_or(&others, &ledger->exclusive);
	if (ledger->policy.config.strict_cpu_reservation)
		others = cw_cpuset_or(&others, &reserved);
	return cw_cpuset_minus(&cw_ledger_topology(ledger)->online, &others);
}

struct cw_cpuset cw_ledger_mixed(const struct cw_ledger *ledger)
{
	struct cw_cpuset mixed = cw_cpuset_and(&ledger->policy.config.mixed_cpus,
					       &cw_ledger_topology(ledger)->online);

	return cw_cpuset_minus(&mixed, &ledger->exclusive);
}

const struct cw_assignment *cw_ledger_assignments(const struct cw_ledger *ledger, size_t *count)
{
	*count = ledger->count;
	return ledger->entries;
}

static bool belongs_to(const struct cw_assignment *entry, const char *pod_uid)
{
	return strcmp(entry->pod_uid, pod_uid) == 0;
}

const struct cw_assignment *cw_ledger_find(const struct cw_ledger *ledger, const char *pod_uid,
					   const char *container)
{
	for (size_t i = 0; i < ledger->count; i++) {
		const struct cw_assignment *entry = &ledger->entries[i];

		if (belongs_to(entry, pod_uid) && strcmp(entry->container, container) == 0)
			return entry;
	}
	return NULL;
}

static int make_room(struct cw_ledger *ledger, size_t more)
{
	size_t room = MAX(ledger->count + more, 2 * ledger->room);
	struct cw_assignment *entries;

	if (ledger->count + more <= ledger->room)
		return 0;
	entries = reallocarray(ledger->entries, room, sizeof(*entries));
	if (!entries)
		return -ENOMEM;
	ledger->entries = entries;
	ledger->room = room;
	return 0;
}

static void close_draft(struct cw_draft *draft)
{
	cw_free(&draft->entries);
}

static int open_draft(const struct cw_ledger *ledger, const struct cw_pod_spec *pod,
		      struct cw_draft *draft)
{
	struct cw_cpuset held;
	size_t known = 0;

	for (size_t i = 0; i < ledger->count; i++)
		known += belongs_to(&ledger->entries[i], pod->uid);
	*draft = (struct cw_draft){
		.policy = &ledger->policy,
		.pod = pod,
		.usable = cw_ledger_available(ledger),
		.entries = calloc(MAX(known + pod->container_count, 1), sizeof(*draft->entries)),
	};
	if (!draft->entries)
		return -ENOMEM;

	for (const struct cw_assignment *entry = ledger->entries; draft->count < known; entry++)
		if (belongs_to(entry, pod->uid))
			draft->entries[draft->count++] = *entry;
	if (pod->steering)
		cw_draft_keep_within(draft, &pod->steering->within);
	held = cw_draft_held(draft);
	draft->usable = cw_cpuset_or(&draft->usable, &held);
	return 0;
}

/* The draft begins with the `known` entries that the pod had, in the ledger's order. */
static int adopt_draft(struct cw_ledger *ledger, const struct cw_draft *draft, size_t known)
{
	size_t next = 0;

	if (make_room(ledger, draft->count - known) < 0)
		return -ENOMEM;
	for (struct cw_assignment *entry = ledger->entries; next < known; entry++)
		if (belongs_to(entry, draft->pod->uid))
			*entry = draft->entries[next++];
	while (next < draft->count)
		ledger->entries[ledger->count++] = draft->entries[next++];
	recount(ledger);
	return 0;
}

static int change_pod(struct cw_ledger *ledger, const struct cw_pod_spec *pod,
		      int (*change)(struct cw_draft *, struct cw_refusal *),
		      struct cw_refusal *refusal)
{
	CW_AUTO(close_draft) struct cw_draft draft = { 0 };
	size_t known;
	int r;

	if (open_draft(ledger, pod, &draft) < 0)
		return cw_refuse_oom(refusal);
	known = draft.count;
	r = change(&draft, refusal);
	if (r < 0)
		return r;
	return adopt_draft(ledger, &draft, known) < 0 ? cw_refuse_oom(refusal) : 0;
}

int cw_ledger_preview(const struct cw_ledger *ledger, const struct cw_pod_spec *pod,
		      struct cw_assignment *assignment)
{
	CW_AUTO(close_draft) struct cw_draft draft = { 0 };
	const char *name = pod->containers->name;
	int r = open_draft(ledger, pod, &draft);

	if (r == 0)
		r = (cw_draft_find(&draft, name) ? cw_draft_resize : cw_draft_admit)(
			&draft, &(struct cw_refusal){ 0 });
	if (r < 0 || !cw_draft_find(&draft, name))
		return r ?: -ENOENT;
	*assignment = *cw_draft_find(&draft, name);
	return 0;
}

int cw_ledger_admit(struct cw_ledger *ledger, const struct cw_pod_spec *pod,
		    struct cw_refusal *refusal)
{
	return change_pod(ledger, pod, cw_draft_admit, refusal);
}

int cw_ledger_resize(struct cw_ledger *ledger, const struct cw_pod_spec *pod,
		     struct cw_refusal *refusal)
{
	int r = change_pod(ledger, pod, cw_draft_resize, refusal);

	if (r < 0)
		refusal->reason = CW_REFUSAL_INFEASIBLE;
	return r;
}

static int check_restorable(const struct cw_ledger *ledger, const struct cw_assignment *assignment,
			    const struct cw_cpuset *reserved, struct cw_error *error)
{
	const struct cw_cpuset *cpus = &assignment->cpus;
	struct cw_cpuset offline = cw_cpuset_minus(cpus, &cw_ledger_topology(ledger)->online);
	struct cw_cpuset held = cw_ledger_held(ledger, assignment);
	struct cw_cpuset clash = cw_cpuset_and(&held, reserved);

	if (ledger->policy.config.cpu_policy == CW_CPU_POLICY_NONE)
		return cw_fail(error, -EINVAL, "the CPU manager policy none assigns no CPUs");
	if (cw_cpuset_is_empty(cpus))
		return cw_fail(error, -EINVAL, "its list of CPUs is empty");
	if (!cw_cpuset_is_subset(&assignment->promised, cpus))
		return cw_fail(error, -EINVAL,
			       "its promised CPUs %.200s are not among its CPUs %.200s",
			       CW_CPULIST(&assignment->promised), CW_CPULIST(cpus));
	if (cw_ledger_find(ledger, assignment->pod_uid, assignment->container))
		return cw_fail(error, -EEXIST, "it has CPUs already");
	if (!cw_cpuset_is_empty(&offline))
		return cw_fail(error, -EINVAL, "CPUs %.200s are not online", CW_CPULIST(&offline));
	if (!cw_cpuset_is_empty(&clash))
		return cw_fail(error, -EBUSY, "CPUs %.200s are %s", CW_CPULIST(&clash),
			       cw_cpuset_is_subset(&clash, &ledger->policy.config.mixed_cpus)
				       ? "mixed"
				       : "reserved");

	for (size_t i = 0; i < ledger->count; i++) {
		const struct cw_assignment *other = &ledger->entries[i];

		clash = cw_ledger_held(ledger, other);
		clash = cw_cpuset_and(&held, &clash);
		if (!cw_cpuset_is_empty(&clash) && !belongs_to(other, assignment->pod_uid))
			return cw_fail(error, -EBUSY, "CPUs %.200s belong to pod %.100s",
				       CW_CPULIST(&clash), CW_PRINTABLE(other->pod_uid));
	}
	return 0;
}

static int restore(struct cw_ledger *ledger, const struct cw_assignment *assignment,
		   const struct cw_cpuset *reserved, struct cw_error *error)
{
	int r = check_restorable(ledger, assignment, reserved, error);
	struct cw_assignment *entry;

	if (r < 0)
		return cw_fail(error, r, "container %.100s of pod %.100s: %s",
			       CW_PRINTABLE(assignment->container),
			       CW_PRINTABLE(assignment->pod_uid), error->message);
	if (make_room(ledger, 1) < 0)
		return cw_fail_oom(error);

	entry = &ledger->entries[ledger->count++];
	*entry = *assignment;
	if (cw_cpuset_is_empty(&entry->promised))
		entry->promised = entry->cpus;
	recount(ledger);
	return 0;
}

int cw_ledger_restore(struct cw_ledger *ledger, const struct cw_assignment *assignment,
		      struct cw_error *error)
{
	struct cw_cpuset reserved = cw_ledger_reserved(ledger);

	reserved = cw_cpuset_or(&reserved, &ledger->policy.reserved);
	reserved = cw_cpuset_or(&reserved, &ledger->policy.config.mixed_cpus);
	return restore(ledger, assignment, &reserved, error);
}

int cw_ledger_keep(struct cw_ledger *ledger, const struct cw_assignment *assignment,
		   struct cw_error *error)
{
	return restore(ledger, assignment, &(struct cw_cpuset){ 0 }, error);
}

/* The array of entries never shrinks, so an earlier copy always fits. */
void cw_ledger_roll_back(struct cw_ledger *ledger, const struct cw_assignment *assignments,
			 size_t count)
{
	ledger->count = count;
	for (size_t i = 0; i < count; i++)
		ledger->entries[i] = assignments[i];
	recount(ledger);
}

/* Drops a pod's entries: all of them, or only one container's, or only its init containers'. */
static bool release(struct cw_ledger *ledger, const char *pod_uid, const char *container,
		    bool only_init)
{
	char uid[CW_NAME_SIZE], name[CW_NAME_SIZE];
	size_t before = ledger->count;

	/* The caller's strings may lie in an entry, and entries are about to move. */
	if (!cw_text_copy(uid, sizeof(uid), pod_uid) ||
	    !cw_text_copy(name, sizeof(name), container ?: ""))
		return false;

	ledger->count = 0;
	for (size_t i = 0; i < before; i++) {
		const struct cw_assignment *entry = &ledger->entries[i];

		if (belongs_to(entry, uid) && (!container || strcmp(entry->container, name) == 0) &&
		    (!only_init || entry->kind == CW_CONTAINER_INIT))
			continue;
		if (ledger->count != i)
			ledger->entries[ledger->count] = *entry;
		ledger->count++;
	}
	recount(ledger);
	return ledger->count < before;
}

bool cw_ledger_release_pod(struct cw_ledger *ledger, const char *pod_uid)
{
	return release(ledger, pod_uid, NULL, false);
}

bool cw_ledger_release_container(struct cw_ledger *ledger, const char *pod_uid,
				 const char *container)
{
	return release(ledger, pod_uid, container, false);
}

bool cw_ledger_release_init(struct cw_ledger *ledger, const char *pod_uid)
{
	return release(ledger, pod_uid, NULL, true);
}
