/*
 * Recognises a pod's container by the name of its parent cgroup, before the agent knows of the pod.
 * The match is strict, because a cgroup that is mistaken for a container gets task records, which
 * would cause false escapes if that cgroup is pinned later.
 */
#pragma once

#include "kernel.bpf.h"

/* A runtime may put the first task a little below the container's own cgroup. */
#define MAX_RUNTIME_NESTING 3

#define UUID_LENGTH 36
#define STATIC_POD_UID_LENGTH 32

/* Whether `name`, which has `size` bytes with its terminator, ends in "-podUID.slice". */
static __always_inline bool is_pod_slice(const char *name, long size, long uid_length)
{
	long offset = size - (long)sizeof("-pod.slice") - uid_length;
	char word[4] = "";

	return offset >= 0 && bpf_probe_read_kernel(word, sizeof(word), name + offset) == 0 &&
	       word[0] == '-' && word[1] == 'p' && word[2] == 'o' && word[3] == 'd';
}

static __always_inline bool is_pod(struct cgroup *cgroup)
{
	const char *name = cgroup->kn->name;
	char copy[NAME_SIZE];
	long size = bpf_probe_read_kernel_str(copy, sizeof(copy), name);
	long uid_length = size - (long)sizeof("pod");

	return ((uid_length == UUID_LENGTH || uid_length == STATIC_POD_UID_LENGTH) &&
		copy[0] == 'p' && copy[1] == 'o' && copy[2] == 'd') ||
	       is_pod_slice(name, size, UUID_LENGTH) ||
	       is_pod_slice(name, size, STATIC_POD_UID_LENGTH);
}

/* The directory of the pod's container that `cgroup` is or lies in, or NULL. */
static __always_inline struct kernfs_node *pod_container_of(struct cgroup *cgroup)
{
	for (int i = 0; i <= MAX_RUNTIME_NESTING && cgroup->level > 1; i++) {
		struct cgroup *parent = cgroup->self.parent->cgroup;

		if (is_pod(parent))
			return cgroup->kn;
		cgroup = parent;
	}
	return NULL;
}
