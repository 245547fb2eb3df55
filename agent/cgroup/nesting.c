#include "cgroup/nesting.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "cgroup/attribute.h"
#include "cgroup/cgroup.h"
#include "cgroup/undo.h"

#define PARENTS_CPUS "all"

void cw_nesting_move(int dir_fd, struct cw_cpuset_move *moves, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct cw_cpuset_move *move = &moves[i];
		struct cw_cpuset both = cw_cpuset_or(&move->from, &move->to);

		move->result = 0;
		if (!cw_cpuset_is_subset(&move->to, &move->from))
			move->result = cw_file_write(dir_fd, move->file, CW_CPULIST(&both));
	}
	for (size_t i = count; i-- > 0;) {
		struct cw_cpuset_move *move = &moves[i];

		if (move->result == 0 && !cw_cpuset_is_subset(&move->from, &move->to))
			move->result = cw_file_write(dir_fd, move->file, CW_CPULIST(&move->to));
	}
}

/* A cgroup and its descendants, in the order of a walk. */
struct subtree {
	struct cw_cpuset_move *moves;
	size_t count;
	size_t room;
	size_t latest[1 + CW_CGROUP_WALK_DEPTH]; /* the move last seen at each depth */
};

static void subtree_clear(struct subtree *subtree)
{
	for (size_t i = 0; i < subtree->count; i++)
		free(subtree->moves[i].file);
	free(subtree->moves);
}

static int subtree_add(struct subtree *subtree, const char *path, struct cw_cpuset_move move)
{
	if (subtree->count == subtree->room) {
		size_t room = 2 * subtree->room + 4;
		struct cw_cpuset_move *moves = reallocarray(subtree->moves, room, sizeof(*moves));

		if (!moves)
			return -ENOMEM;
		subtree->moves = moves;
		subtree->room = room;
	}
	if (asprintf(&move.file, ".%s/cpuset.cpus", path) < 0)
		return -ENOMEM;
	subtree->moves[subtree->count++] = move;
	return 0;
}

/* The CPUs that a descendant would have without the agent, and the agent's last move of it. */
struct choice {
	struct cw_cpuset cpus; /* empty means all of its parent's CPUs */
	struct cw_cpuset from;
	struct cw_cpuset to;
};

static bool read_choice(int fd, struct choice *choice)
{
	char text[3 * sizeof(struct cw_cpulist)], *rest = text;
	const char *cpus, *from;

	if (cw_attribute_read(fd, CW_ATTRIBUTE_CHOICE, text, sizeof(text)) < 0)
		return false;
	cpus = strsep(&rest, " ");
	from = strsep(&rest, " ");
	return rest &&
	       cw_cpuset_parse(strcmp(cpus, PARENTS_CPUS) ? cpus : "", &choice->cpus) == 0 &&
	       cw_cpuset_parse(from, &choice->from) == 0 && cw_cpuset_parse(rest, &choice->to) == 0;
}

static int write_choice(int fd, const struct choice *choice)
{
	char text[3 * sizeof(struct cw_cpulist)];

	snprintf(text, sizeof(text), "%s %s %s",
		 cw_cpuset_is_empty(&choice->cpus) ? PARENTS_CPUS : CW_CPULIST(&choice->cpus),
		 CW_CPULIST(&choice->from), CW_CPULIST(&choice->to));
	return cw_attribute_write(fd, CW_ATTRIBUTE_CHOICE, text);
}

/*
 * The agent's last move may have been cut short, which leaves `from`, `to` or their union. Any
 * other CPUs are a newer choice by the workload.
 */
static struct cw_cpuset find_choice(int fd, const struct cw_cpuset *own,
				    const struct cw_cpuset *parents)
{
	struct choice noted;

	if (read_choice(fd, &noted)) {
		struct cw_cpuset both = cw_cpuset_or(&noted.from, &noted.to);

		if (cw_cpuset_equal(own, &noted.from) || cw_cpuset_equal(own, &both) ||
		    cw_cpuset_equal(own, &noted.to))
			return noted.cpus;
	}
	return cw_cpuset_equal(own, parents) ? (struct cw_cpuset){ 0 } : *own;
}

static int plan_descendant(int dir_fd, const char *path, void *context)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, "cpuset.cpus", O_RDONLY | O_CLOEXEC);
	const struct cw_cpuset_move *parent;
	struct subtree *subtree = context;
	size_t *latest = subtree->latest;
	struct choice choice = { 0 };
	int r = fd < 0 ? cw_errno() : cw_cgroup_read_cpus(fd, &choice.from);

	/* An empty cpuset has no tasks, and only empty children. Any other must keep a CPU. */
	if (r < 0 || cw_cpuset_is_empty(&choice.from))
		return r;
	for (const char *letter = path; *letter; letter++)
		latest += *letter == '/';
	parent = &subtree->moves[latest[-1]];
	choice.cpus = find_choice(fd, &choice.from, &parent->from);
	choice.to = cw_cpuset_and(&choice.cpus, &parent->to);
	if (cw_cpuset_is_empty(&choice.to))
		choice.to = parent->to;

	/* It moves even if the note cannot be written, or it would stay on an owner's CPU. */
	if (!cw_cpuset_equal(&choice.from, &choice.to) || cw_cpuset_equal(&choice.to, &parent->to))
		(void)write_choice(fd, &choice);
	*latest = subtree->count;
	return subtree_add(subtree, path,
			   (struct cw_cpuset_move){ .from = choice.from, .to = choice.to });
}

/* Marks the move as complete, so that a later return to the old CPUs counts as a new choice. */
static void note_arrival(int dir_fd, const struct cw_cpuset_move *move)
{
	CW_AUTO_CLOSE int fd = openat(dir_fd, move->file, O_RDONLY | O_CLOEXEC);
	struct choice choice;

	if (!read_choice(fd, &choice))
		return;
	choice.from = choice.to;
	(void)write_choice(fd, &choice);
}

static int move_subtree(int dir_fd, int fd, const struct cw_cpuset *cpus)
{
	CW_AUTO(subtree_clear) struct subtree subtree = { 0 };
	const struct cw_cgroup_visitor visitor = { .enter = plan_descendant, .context = &subtree };
	struct cw_cpuset_move top = { .to = *cpus };
	int r;

	r = cw_cgroup_read_cpus(fd, &top.from);
	if (r < 0)
		return r;
	r = subtree_add(&subtree, "", top);
	if (r < 0)
		return r;
	r = cw_cgroup_walk(dir_fd, "/", &visitor);
	if (r < 0)
		return r;

	cw_nesting_move(dir_fd, subtree.moves, subtree.count);
	for (const struct cw_cpuset_move *move = subtree.moves + 1;
	     move < subtree.moves + subtree.count; move++)
		if (move->result == 0 && !cw_cpuset_equal(&move->from, &move->to))
			note_arrival(dir_fd, move);
	/* The top cannot shrink unless all its descendants have, so its result covers theirs. */
	return subtree.moves[0].result;
}

int cw_nesting_resize(int dir_fd, int fd, const struct cw_cpuset *cpus)
{
	return cw_cgroup_has_children(dir_fd) ? move_subtree(dir_fd, fd, cpus)
					      : cw_nesting_write(dir_fd, fd, cpus);
}

int cw_nesting_write(int dir_fd, int fd, const struct cw_cpuset *cpus)
{
	int r = cw_cgroup_write_cpus(fd, cpus);

	return r == -EBUSY ? move_subtree(dir_fd, fd, cpus) : r;
}

int cw_nesting_widen(int fd, const struct cw_cpuset *cpus, bool remember)
{
	struct cw_cpuset own;
	int r = cw_cgroup_read_cpus(fd, &own);

	/* An empty cpuset inherits on v2; on v1 it has no tasks below it. */
	if (r < 0 || cw_cpuset_is_empty(&own) || cw_cpuset_is_subset(cpus, &own))
		return r;
	if (remember)
		(void)cw_undo_remember(fd, false);
	own = cw_cpuset_or(&own, cpus);
	r = cw_cgroup_write_cpus(fd, &own);
	return r < 0 ? r : 1;
}
