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
#include "cgroup/driver.h"
#include "source/bundle.h"

#define CATCH_UP_BATCHES 64
/* More than a runtime has between creation and start. One that drops out is only asked twice. */
#define EXPECTED_COUNT 256

/* The cgroup of a pod or of a container. */
struct member {
	TAILQ_ENTRY(member) link;
	struct cw_pod_path parsed;
	size_t tree_length;
	uint64_t cgroup_id; /* 0 until it is started */
	bool is_new;
	bool identified;
	bool unfinished; /* so each scan emits it again */
	bool complained;
	bool seen;
	char path[];
};

struct cw_pod_tree {
	struct cw_pod_tree_config config;
	struct cw_kubelet_trees places;
	TAILQ_HEAD(, member) members;
	void *paths; /* of the members, for tfind() */
	struct event *ring_event;
	struct event *scan_timer;
	uint64_t events_dropped;
	bool scanned;
	char expected[EXPECTED_COUNT][CW_CONTAINER_ID_SIZE];
	size_t next_expected;
};

static bool is_container(const struct member *member)
{
	return member->parsed.container_id[0];
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(left, right);
}

static struct member *find(const struct cw_pod_tree *tree, const char *path)
{
	char **found = tfind(path, &tree->paths, compare_paths);

	return found ? cw_container_of(*found, struct member, path) : NULL;
}

static struct cw_container_info describe(const struct cw_pod_tree *tree, struct member *member)
{
	const char *id = member->parsed.container_id;
	struct cw_container_info info = {
		.qos = member->parsed.qos,
		.tree_length = member->tree_length,
		.in_pod_cgroup = true,
		.has_tasks = true,
		.is_new = member->is_new,
	};
	int r;

	/* From the path, which kubelet chose and no pod can. */
	(void)cw_text_copy(info.identity.pod_uid, CW_NAME_SIZE, member->parsed.pod_uid);
	(void)cw_text_copy(info.identity.pod, CW_NAME_SIZE, member->parsed.pod_uid);
	(void)cw_text_copy(info.identity.name, CW_NAME_SIZE, id);
	(void)cw_text_copy(info.cgroup, sizeof(info.cgroup), member->path);
	r = cw_bundle_read(tree->config.runtime_state_dir, id, &info);
	info.unidentified = r < 0;
	if (r < 0 && !member->cgroup_id && !CW_TAKE(member->complained, true))
		cw_log_warning("cannot read the bundle of container %s (%s), so it stays shared; "
			       "check --runtime-state-dir",
			       id, strerror(-r));
	return info;
}

static bool is_populated(const struct cw_pod_tree *tree, const struct member *member)
{
	CW_AUTO_CLOSE int fd =
		cw_hierarchy_open(tree->config.hierarchy, CW_CONTROLLER_CPUSET, member->path);

	return fd >= 0 && cw_cgroup_is_populated(fd);
}

static bool is_expected(const struct cw_pod_tree *tree, const struct member *member)
{
	for (size_t i = 0; i < EXPECTED_COUNT; i++)
		if (strcmp(tree->expected[i], member->parsed.container_id) == 0)
			return true;
	return false;
}

static int emit_start(struct cw_pod_tree *tree, struct member *member, uint64_t running_since_ns,
		      struct cw_answer *answer)
{
	struct cw_container_info info = describe(tree, member);
	struct cw_event event = { .type = CW_EVENT_ADMIT, .container = &info };
	int r;

	/* A runtime removes the bundle before the cgroup. */
	if (member->cgroup_id && info.unidentified)
		return 0;
	/* It is running whatever the answer, and shares if it is refused. */
	if (!member->identified && !is_expected(tree, member)) {
		info.running_since_ns = running_since_ns;
		(void)cw_emit(&tree->config.sink, &event, NULL);
	} else {
		info.is_starting = running_since_ns != 0;
	}
	event.type = CW_EVENT_START;
	r = cw_emit(&tree->config.sink, &event, answer);
	member->cgroup_id = answer->cgroup_id ?: member->cgroup_id;
	member->identified = !info.unidentified;
	member->unfinished = answer->waiting || info.is_starting || info.unidentified;
	if (!member->cgroup_id && !cw_cgroup_is_gone(r) && !CW_TAKE(member->complained, true))
		cw_log_warning("%s is left alone for now: %s", CW_FULL_NAME(&info.identity),
			       answer->refusal.error.message);
	return r;
}

static void start(struct cw_pod_tree *tree, struct member *member, uint64_t running_since_ns)
{
	(void)emit_start(tree, member, running_since_ns, &(struct cw_answer){ 0 });
}

static void start_arrivals(struct cw_pod_tree *tree, uint64_t running_since_ns)
{
	struct member *member;

	TAILQ_FOREACH(member, &tree->members, link)
		if (is_container(member) && !member->cgroup_id && is_populated(tree, member))
			start(tree, member, running_since_ns);
}

/* Returns the top of the tree that `path` is a pod or a container of, or NULL. */
static const char *parse(const struct cw_pod_tree *tree, const char *path,
			 struct cw_pod_path *parsed)
{
	for (size_t i = 0; i < tree->places.count; i++)
		if (cw_driver_parse(tree->places.each[i].driver, tree->places.each[i].top, path,
				    parsed))
			return tree->places.each[i].top;
	return NULL;
}

/* Returns the member at `path`, which may be new, or NULL if it is no pod or container. */
static struct member *note(struct cw_pod_tree *tree, const char *path)
{
	struct member *member = find(tree, path);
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
		(void)cw_emit(&tree->config.sink,
			      &(struct cw_event){ CW_EVENT_POD_FOUND, .pod_uid = parsed.pod_uid },
			      NULL);
	return member;
}

static void drop(struct cw_pod_tree *tree, struct member *member)
{
	(void)tdelete(member->path, &tree->paths, compare_paths);
	TAILQ_REMOVE(&tree->members, member, link);
	free(member);
}

static void forget(struct cw_pod_tree *tree, struct member *member)
{
	const struct cw_event event = {
		.type = is_container(member) ? CW_EVENT_STOP : CW_EVENT_POD_ENDED,
		.pod_uid = member->parsed.pod_uid,
		.cgroup_id = member->cgroup_id,
	};

	(void)cw_emit(&tree->config.sink, &event, NULL);
	drop(tree, member);
}

/* What lies below a container is its own business. */
static bool note_and_look_below(const char *path, void *tree)
{
	struct member *member = note(tree, path);

	if (member)
		member->seen = true;
	return !member || !is_container(member);
}

static int scan(struct cw_pod_tree *tree)
{
	const struct cw_cgroup_visitor visitor = { .should_enter = note_and_look_below,
						   .context = tree };
	struct member *each;

	TAILQ_FOREACH(each, &tree->members, link)
		each->seen = false;
	for (size_t i = 0; i < tree->places.count; i++) {
		const char *top = tree->places.each[i].top;
		CW_AUTO_CLOSE int fd =
			cw_hierarchy_open(tree->config.hierarchy, CW_CONTROLLER_CPUSET, top);
		int r = fd < 0 ? fd : cw_cgroup_walk(fd, top, &visitor);

		/* Half a scan must not pass for the end of the pods that it missed. */
		if (r < 0 && !cw_cgroup_is_gone(r))
			return r;
	}
	cw_tailq_foreach_safe(member, &tree->members, link) {
		if (!member->seen)
			forget(tree, member);
		else if (member->cgroup_id && member->unfinished)
			start(tree, member, 0);
	}
	start_arrivals(tree, 0);
	tree->scanned = true;
	return 0;
}

static void scan_again(struct cw_pod_tree *tree)
{
	int r;

	/* Events first: only they can tell how long a container has run unplaced. */
	cw_pod_tree_catch_up(tree);
	r = scan(tree);
	if (r < 0)
		cw_log_warning("cannot scan kubelet's cgroups: %s; will try again", strerror(-r));
}

static CW_CALLBACK(on_period, tree)
{
	scan_again(tree);
}

static void take_event(const void *record, void *context)
{
	const struct cw_cgroup_event *event = record;
	struct cw_pod_tree *tree = context;
	struct member *member;

	if (event->type == CW_CGROUP_MADE)
		(void)note(tree, event->path);
	else if (event->type == CW_CGROUP_ENTERED)
		start_arrivals(tree, event->time_ns);
	else if ((member = find(tree, event->path)))
		forget(tree, member);
}

static CW_CALLBACK(take_events, context)
{
	struct cw_pod_tree *tree = context;
	struct cw_bpf_counters counters;

	(void)cw_bpf_ring_read(tree->config.bpf, CW_RING_CGROUP_EVENTS, take_event, tree);
	if (cw_bpf_read_counters(tree->config.bpf, &counters) == 0 &&
	    counters.cgroup_events_dropped != tree->events_dropped) {
		tree->events_dropped = counters.cgroup_events_dropped;
		scan_again(tree);
	}
}

void cw_pod_tree_catch_up(struct cw_pod_tree *tree)
{
	for (int batch = 0; batch < CATCH_UP_BATCHES; batch++)
		if (!cw_bpf_ring_read(tree->config.bpf, CW_RING_CGROUP_EVENTS, take_event, tree))
			break;
}

bool cw_pod_tree_parse(const struct cw_pod_tree *tree, const char *path, struct cw_pod_path *parsed)
{
	return parse(tree, path, parsed);
}

void cw_pod_tree_expect(struct cw_pod_tree *tree, const char *container_id)
{
	(void)cw_text_copy(tree->expected[tree->next_expected++ % EXPECTED_COUNT],
			   CW_CONTAINER_ID_SIZE, container_id);
}

int cw_pod_tree_confirm(struct cw_pod_tree *tree, const char *path, struct cw_answer *answer)
{
	struct member *member;

	cw_pod_tree_catch_up(tree);
	member = note(tree, path);
	return member && is_container(member) ? emit_start(tree, member, 0, answer) : -ESRCH;
}

void cw_pod_tree_reconsider(struct cw_pod_tree *tree, const char *pod_uid)
{
	struct member *member;

	TAILQ_FOREACH(member, &tree->members, link)
		if (member->cgroup_id && member->parsed.qos == CW_QOS_GUARANTEED &&
		    strcmp(member->parsed.pod_uid, pod_uid) == 0)
			start(tree, member, 0);
}

int cw_pod_tree_new(struct event_base *base, const struct cw_pod_tree_config *config,
		    struct cw_pod_tree **result, struct cw_error *error)
{
	CW_AUTO(cw_pod_tree_free) struct cw_pod_tree *tree = calloc(1, sizeof(*tree));
	int r;

	if (!tree)
		return cw_fail_oom(error);
	tree->config = *config;
	TAILQ_INIT(&tree->members);
	tree->ring_event = cw_event_on_readable(
		base, cw_bpf_ring_fd(config->bpf, CW_RING_CGROUP_EVENTS), take_events, tree);
	tree->scan_timer = cw_event_every(base, config->period_ns, on_period, tree);
	if (!tree->ring_event || !tree->scan_timer)
		return cw_fail_oom(error);

	r = cw_driver_kubelet_trees(config->cgroup_root, &tree->places);
	if (r == 0)
		r = scan(tree);
	if (r < 0)
		return cw_fail(error, r, "cannot scan kubelet's cgroups beneath %s: %s",
			       config->cgroup_root, strerror(-r));
	*result = CW_TAKE_PTR(tree);
	return 0;
}

void cw_pod_tree_free(struct cw_pod_tree **tree)
{
	if (!*tree)
		return;
	cw_tailq_foreach_safe(member, &(*tree)->members, link)
		drop(*tree, member);
	cw_event_free(&(*tree)->ring_event);
	cw_event_free(&(*tree)->scan_timer);
	cw_free(tree);
}
