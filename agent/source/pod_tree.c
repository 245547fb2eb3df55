/*
 * A container is announced when its cgroup is made, and emitted when its first task arrives:
 * systemd would erase anything that was written before. Events only say where to look, and a scan
 * of the tree each period makes up for any that were lost.
 */
#include "source/pod_tree.h"

#include <search.h>
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/index.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "model/target.h"
#include "source/occupancy.h"
#include "source/pod_facts.h"
#include "source/pod_member.h"

/*
 * More containers than a runtime has between creation and start. An id that is overwritten only
 * causes a second admission request.
 */
#define EXPECTED_COUNT 256
/* How long a runtime may take to set a container up, should it never say that it has. */
#define SET_UP_NS (120 * CW_SECOND)
/* A runtime has usually started the program this long after the first task arrived. */
#define LATE_NS (100 * CW_MILLISECOND)

/* A lost event brings a scan at once, so the periodic one is only a last resort. */
#define PERIODS_PER_SCAN 6

struct cw_pod_tree {
	struct cw_pod_tree_config config;
	TAILQ_HEAD(, cw_pod_member) members;
	void *paths; /* of the members, for tfind() */
	struct cw_cgroup_listener listener;
	struct event *scan_timer;
	struct cw_occupancy occupancy;
	int periods_to_scan;
	bool scanned;
	char expected[EXPECTED_COUNT][CW_CONTAINER_ID_SIZE];
	size_t next_expected;
};

static bool is_container(const struct cw_pod_member *member)
{
	return member->parsed.container_id[0];
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(left, right);
}

static struct cw_pod_member *find(const struct cw_pod_tree *tree, const char *path)
{
	char **found = tfind(path, &tree->paths, compare_paths);

	return found ? cw_container_of(*found, struct cw_pod_member, path) : NULL;
}

static int open_cgroup(const struct cw_pod_tree *tree, const char *path)
{
	return cw_hierarchy_open(tree->config.hierarchy, CW_CONTROLLER_CPUSET, path);
}

static bool is_expected(const struct cw_pod_tree *tree, const struct cw_pod_member *member)
{
	for (size_t i = 0; i < EXPECTED_COUNT && !member->parsed.is_monitor; i++)
		if (strcmp(tree->expected[i], member->parsed.container_id) == 0)
			return true;
	return false;
}

static int emit_start(struct cw_pod_tree *tree, struct cw_pod_member *member,
		      uint64_t running_since_ns, struct cw_answer *answer)
{
	struct cw_runtime_signs signs = { 0 };
	struct cw_container_info info = cw_pod_member_describe(
		member, tree->config.hierarchy, tree->config.runtime_state_dir, &signs);
	struct cw_request request = { CW_REQUEST_START, .container = &info, .signs = &signs,
				      .has_tasks = true };
	int r;

	/* A runtime removes the bundle before the cgroup. */
	if (member->cgroup_id && info.unidentified)
		return 0;
	if (!member->identified && !is_expected(tree, member)) {
		request.type = CW_REQUEST_ARRIVE;
		request.running_since_ns = member->running_since_ns ?: running_since_ns;
		request.is_late = cw_now() - request.running_since_ns > LATE_NS;
	} else if (!member->set_up_by_ns) {
		request.was_placed = !member->identified;
		member->set_up_by_ns = cw_now() + (member->identified ? 0 : SET_UP_NS);
	}
	info.is_starting = cw_now() < member->set_up_by_ns;
	r = cw_emit(&tree->config.sink, &request, answer);
	member->is_postponed = r == -CW_EPOSTPONED;
	member->running_since_ns = member->is_postponed ? request.running_since_ns : 0;
	if (member->is_postponed)
		return r;
	member->cgroup_id = answer->cgroup_id ?: member->cgroup_id;
	member->identified = !info.unidentified;
	member->unfinished = answer->waiting || info.is_starting || info.unidentified;
	if (!member->cgroup_id && !cw_cgroup_is_gone(r) && !CW_TAKE(member->complained, true))
		cw_log_warning("%s is left alone for now: %s", CW_FULL_NAME(&info.identity),
			       answer->refusal.error.message);
	return r;
}

static void start(struct cw_pod_tree *tree, struct cw_pod_member *member, uint64_t running_since_ns)
{
	(void)emit_start(tree, member, running_since_ns, &(struct cw_answer){ 0 });
}

static void start_if_occupied(struct cw_pod_tree *tree, struct cw_pod_member *member,
			      uint64_t running_since_ns)
{
	CW_AUTO_CLOSE int fd = -1;
	bool is_occupied;

	if (!is_container(member) || member->cgroup_id)
		return;
	fd = open_cgroup(tree, member->path);
	is_occupied = fd >= 0 && cw_is_occupied(&tree->occupancy, fd, running_since_ns != 0);
	cw_close(&fd);
	if (is_occupied)
		start(tree, member, running_since_ns);
}

/* If the node has more containers than can be tracked, those that may own CPUs come first. */
static void start_arrivals(struct cw_pod_tree *tree)
{
	struct cw_pod_member *member;

	for (int guaranteed = 1; guaranteed >= 0; guaranteed--)
		TAILQ_FOREACH(member, &tree->members, link)
			if ((member->parsed.qos == CW_QOS_GUARANTEED) == guaranteed)
				start_if_occupied(tree, member, 0);
}

static void start_entered(struct cw_pod_tree *tree, const struct cw_cgroup_event *event)
{
	char path[CW_CGROUP_PATH_SIZE];
	struct cw_pod_member *member;

	(void)cw_text_copy(path, sizeof(path), event->path);
	while (!(member = find(tree, path)) && cw_cgroup_path_ascend(path))
		continue;
	if (member)
		start_if_occupied(tree, member, event->time_ns);
}

static void start_named(struct cw_pod_tree *tree, const struct cw_cgroup_event *event)
{
	struct cw_pod_member *member;

	TAILQ_FOREACH(member, &tree->members, link)
		if (!member->cgroup_id && strcmp(strrchr(member->path, '/') + 1, event->path) == 0)
			start_if_occupied(tree, member, event->time_ns);
}

/* Returns the top of the tree that `path` is a pod or a container of, or NULL. */
static const char *parse(const struct cw_pod_tree *tree, const char *path,
			 struct cw_pod_path *parsed)
{
	cw_trees_foreach(place, tree->config.trees)
		if (place->is_kubelets && cw_driver_parse(place->driver, place->top, path, parsed))
			return place->top;
	return NULL;
}

/* Returns the member at `path`, which may be new, or NULL if it is no pod or container. */
static struct cw_pod_member *note(struct cw_pod_tree *tree, const char *path)
{
	struct cw_pod_member *member = find(tree, path);
	struct cw_pod_path parsed;
	const char *top = member ? NULL : parse(tree, path, &parsed);

	if (!top)
		return member;
	member = calloc(1, sizeof(*member) + strlen(path) + 1);
	if (!member)
		return NULL;
	member->parsed = parsed;
	member->is_new = tree->scanned;
	member->tree_length = strlen(top);
	memcpy(member->path, path, strlen(path) + 1);
	if (!tsearch(member->path, &tree->paths, compare_paths)) {
		free(member);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&tree->members, member, link);
	if (!is_container(member))
		(void)cw_emit(
			&tree->config.sink,
			&(struct cw_request){ CW_REQUEST_POD_FOUND, .pod_uid = parsed.pod_uid },
			NULL);
	return member;
}

static void drop(struct cw_pod_tree *tree, struct cw_pod_member *member)
{
	(void)tdelete(member->path, &tree->paths, compare_paths);
	TAILQ_REMOVE(&tree->members, member, link);
	free(member);
}

static void forget(struct cw_pod_tree *tree, struct cw_pod_member *member)
{
	const struct cw_request request = {
		.type = is_container(member) ? CW_REQUEST_STOP : CW_REQUEST_POD_ENDED,
		.pod_uid = member->parsed.pod_uid,
		.cgroup_id = member->cgroup_id,
	};

	(void)cw_emit(&tree->config.sink, &request, NULL);
	drop(tree, member);
}

/* What lies below a container is its own business. */
static bool note_and_look_below(const char *path, void *tree)
{
	struct cw_pod_member *member = note(tree, path);

	if (member)
		member->seen = true;
	return !member || !is_container(member);
}

static int scan_place(struct cw_pod_tree *tree, const char *top)
{
	const struct cw_cgroup_visitor visitor = { .should_enter = note_and_look_below,
						   .context = tree };
	CW_AUTO_CLOSE int fd = open_cgroup(tree, top);

	return fd < 0 ? fd : cw_cgroup_walk(fd, top, &visitor);
}

static void start_unfinished(struct cw_pod_tree *tree)
{
	cw_tailq_foreach_safe(member, &tree->members, link)
		if (member->cgroup_id && member->unfinished)
			start(tree, member, 0);
	start_arrivals(tree);
}

static int scan(struct cw_pod_tree *tree, struct cw_error *error)
{
	struct cw_pod_member *each;

	TAILQ_FOREACH(each, &tree->members, link)
		each->seen = false;
	cw_trees_foreach(place, tree->config.trees) {
		int r = place->is_kubelets ? scan_place(tree, place->top) : 0;

		/* After a partial scan, the pods that it missed must not be taken to have ended. */
		if (r < 0 && !cw_cgroup_is_gone(r))
			return cw_fail(error, r, "cannot scan kubelet's cgroups in %s: %s",
				       place->top, strerror(-r));
	}
	cw_tailq_foreach_safe(member, &tree->members, link)
		if (!member->seen)
			forget(tree, member);
	start_unfinished(tree);
	tree->scanned = true;
	tree->periods_to_scan = PERIODS_PER_SCAN;
	return 0;
}

static void scan_again(struct cw_pod_tree *tree)
{
	struct cw_error error;

	/* Events first: only they can tell how long a container has run unplaced. */
	cw_pod_tree_catch_up(tree);
	tree->periods_to_scan = 1;
	if (scan(tree, &error) < 0)
		cw_log_warning("%s; will try again", error.message);
}

static CW_CALLBACK(on_period, context)
{
	struct cw_pod_tree *tree = context;

	if (--tree->periods_to_scan == 0) {
		scan_again(tree);
		return;
	}
	cw_pod_tree_catch_up(tree);
	start_unfinished(tree);
}

/* A subgroup is made after the first task has arrived, and its own settings need correcting. */
static void note_made(struct cw_pod_tree *tree, const char *path)
{
	char parent[CW_CGROUP_PATH_SIZE];
	struct cw_pod_member *member;

	if (note(tree, path) || strcmp(strrchr(path, '/') ?: "", "/" CW_SUBGROUP) != 0)
		return;
	(void)cw_text_copy(parent, sizeof(parent), path);
	member = cw_cgroup_path_ascend(parent) ? find(tree, parent) : NULL;
	if (member && member->cgroup_id && !CW_TAKE(member->has_subgroup, true))
		start(tree, member, 0);
}

static void take_event(const struct cw_cgroup_event *event, void *context)
{
	struct cw_pod_tree *tree = context;
	struct cw_pod_member *member;

	if (event->type == CW_CGROUP_MADE)
		note_made(tree, event->path);
	else if (event->type == CW_CGROUP_ENTERED)
		start_entered(tree, event);
	else if (event->type == CW_CGROUP_BORN_INTO)
		start_named(tree, event);
	else if ((member = find(tree, event->path)))
		forget(tree, member);
}

static void on_events_missed(void *tree)
{
	scan_again(tree);
}

void cw_pod_tree_catch_up(struct cw_pod_tree *tree)
{
	cw_cgroup_events_catch_up(tree->config.events);
}

bool cw_pod_tree_parse(const struct cw_pod_tree *tree, const char *path, struct cw_pod_path *parsed)
{
	return parse(tree, path, parsed);
}

bool cw_pod_tree_has_pod_of(struct cw_pod_tree *tree, const char *path)
{
	char pod[CW_CGROUP_PATH_SIZE];
	CW_AUTO_CLOSE int fd = -1;

	(void)cw_text_copy(pod, sizeof(pod), path);
	(void)cw_cgroup_path_ascend(pod);
	if (find(tree, pod))
		return true;
	/* The event of the pod's creation may have been lost. */
	fd = open_cgroup(tree, pod);
	return fd >= 0 && note(tree, pod);
}

bool cw_pod_tree_has_pod(struct cw_pod_tree *tree, const char *pod_uid)
{
	cw_pod_tree_catch_up(tree);
	return cw_pod_tree_knows_pod(tree, pod_uid);
}

bool cw_pod_tree_knows_pod(const struct cw_pod_tree *tree, const char *pod_uid)
{
	const struct cw_pod_member *member;

	TAILQ_FOREACH(member, &tree->members, link)
		if (strcmp(member->parsed.pod_uid, pod_uid) == 0)
			return true;
	return false;
}

void cw_pod_tree_resize(struct cw_pod_tree *tree, const char *path, int64_t milli)
{
	struct cw_pod_member *member = find(tree, path);

	if (member)
		cw_pod_member_resize(member, tree->config.hierarchy, milli);
}

int64_t cw_pod_tree_check_request(const struct cw_pod_tree *tree, const char *path, int64_t milli)
{
	const struct cw_pod_member *member = find(tree, path);

	return member ? cw_pod_member_check_request(member, tree->config.hierarchy, milli) : milli;
}

void cw_pod_tree_expect(struct cw_pod_tree *tree, const char *container_id)
{
	(void)cw_text_copy(tree->expected[tree->next_expected++ % EXPECTED_COUNT],
			   CW_CONTAINER_ID_SIZE, container_id);
}

int cw_pod_tree_confirm(struct cw_pod_tree *tree, const char *path, struct cw_answer *answer)
{
	struct cw_pod_member *member;

	cw_pod_tree_catch_up(tree);
	member = note(tree, path);
	if (!member || !is_container(member))
		return -ESRCH;
	member->set_up_by_ns = cw_now();
	return emit_start(tree, member, 0, answer);
}

void cw_pod_tree_reconsider(struct cw_pod_tree *tree, const char *pod_uid)
{
	struct cw_pod_member *member;

	TAILQ_FOREACH(member, &tree->members, link)
		if (member->cgroup_id && member->parsed.qos == CW_QOS_GUARANTEED &&
		    strcmp(member->parsed.pod_uid, pod_uid) == 0)
			start(tree, member, 0);
}

void cw_pod_tree_resume(struct cw_pod_tree *tree)
{
	struct cw_pod_member *member;

	/* Pods that have ended meanwhile are to hold no CPUs. */
	cw_pod_tree_catch_up(tree);
	TAILQ_FOREACH(member, &tree->members, link) {
		if (!CW_TAKE(member->is_postponed, false))
			continue;
		if (member->cgroup_id)
			start(tree, member, 0);
		else
			start_if_occupied(tree, member, CW_TAKE(member->running_since_ns, 0));
	}
}

int cw_pod_tree_new(struct event_base *base, const struct cw_pod_tree_config *config,
		    struct cw_pod_tree **result, struct cw_error *error)
{
	CW_AUTO(cw_pod_tree_free) struct cw_pod_tree *tree = calloc(1, sizeof(*tree));
	int r;

	if (!tree)
		return cw_fail_oom(error);
	tree->config = *config;
	tree->occupancy.bpf = config->bpf;
	TAILQ_INIT(&tree->members);
	tree->listener =
		(struct cw_cgroup_listener){ take_event, on_events_missed, .context = tree };
	tree->scan_timer = cw_event_every(base, config->period_ns, on_period, tree);
	if (!tree->scan_timer)
		return cw_fail_oom(error);

	r = scan(tree, error);
	if (r < 0)
		return r;
	cw_cgroup_events_listen(config->events, &tree->listener);
	*result = CW_TAKE_PTR(tree);
	return 0;
}

void cw_pod_tree_free(struct cw_pod_tree **tree)
{
	if (!*tree)
		return;
	cw_tailq_foreach_safe(member, &(*tree)->members, link)
		drop(*tree, member);
	cw_occupancy_clear(&(*tree)->occupancy);
	cw_event_free(&(*tree)->scan_timer);
	cw_free(tree);
}
