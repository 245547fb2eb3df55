/*
 * A plugin for the Node Resource Interface of containerd and CRI-O. It speaks the protocol and
 * knows no policy.
 *
 * The runtime holds up every pod on the node until it has its answer, and goes on without us after
 * two seconds. What a handler is given lasts until it returns. Strings are never NULL, but may be
 * empty and may hold any bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cpuset.h"
#include "base/error.h"

struct event_base;
struct cw_nri;
struct cw_nri_reply;

struct cw_nri_label {
	const char *key;
	const char *value;
};

struct cw_nri_pod {
	const char *id; /* the sandbox's */
	const char *uid;
	const char *namespace;
	const char *name;
	const char *runtime_handler;
	const struct cw_nri_label *labels;
	size_t label_count;
	const struct cw_nri_label *annotations;
	size_t annotation_count;
};

/* A number that the runtime left out is zero. */
struct cw_nri_resources {
	uint64_t shares;
	int64_t quota;
	uint64_t period;
	const char *cpus;
	const char *mems;
};

struct cw_nri_device {
	const char *path;
	char type; /* 'c' or 'b', as a rule */
	int64_t major;
	int64_t minor;
};

enum cw_nri_state {
	CW_NRI_STATE_UNKNOWN,
	CW_NRI_STATE_CREATED,
	CW_NRI_STATE_PAUSED,
	CW_NRI_STATE_RUNNING,
	CW_NRI_STATE_STOPPED,
};

struct cw_nri_container {
	const struct cw_nri_pod *pod; /* never NULL; all empty if the runtime named none */
	const char *id;
	const char *name;
	const char *cgroups_path; /* see cw_nri_cgroup_path() */
	enum cw_nri_state state;
	struct cw_nri_resources resources;
	const struct cw_nri_device *devices;
	size_t device_count;
	const struct cw_nri_label *annotations;
	size_t annotation_count;
	char *const *variables; /* each is NAME=VALUE */
	size_t variable_count;
};

/* Any handler may be NULL, and its event is then not asked for. None may free the client. */
struct cw_nri_handlers {
	/* Lists every container, once per connection and before any other handler is called. */
	void (*synchronize)(void *context, const struct cw_nri_container *containers, size_t count);
	/* The pause container already runs. */
	void (*run_pod)(void *context, const struct cw_nri_pod *pod);
	/* May set CPUs, variables and annotations, or refuse. */
	void (*create_container)(void *context, const struct cw_nri_container *container,
				 struct cw_nri_reply *reply);
	/* The cgroup exists and the program has not begun. May refuse, which CRI-O ignores. */
	void (*start_container)(void *context, const struct cw_nri_container *container,
				struct cw_nri_reply *reply);
	/* May set CPUs. `container` has the old resources; a zero in `wanted` means "as before". */
	void (*update_container)(void *context, const struct cw_nri_container *container,
				 const struct cw_nri_resources *wanted, struct cw_nri_reply *reply);
};

/* Connects from the event loop, and again whenever need be. `handlers` must outlive the client. */
int cw_nri_new(struct event_base *base, const char *socket_path,
	       const struct cw_nri_handlers *handlers, void *context, struct cw_nri **created,
	       struct cw_error *error);

/*
 * For a plugin that the runtime has launched, with the connection `fd`. The runtime never takes
 * such a plugin back, so the end of the connection ends the event loop.
 */
int cw_nri_new_launched(struct event_base *base, int fd, const struct cw_nri_handlers *handlers,
			void *context, struct cw_nri **created, struct cw_error *error);

/* Calls no handler. */
void cw_nri_free(struct cw_nri **nri);

/*
 * For a handler that cannot answer yet. Its reply is discarded, and later calls are held back.
 * cw_nri_resume() repeats the call to the handler, and must not be called from a handler.
 */
void cw_nri_postpone(struct cw_nri *nri);
void cw_nri_resume(struct cw_nri *nri);

/* True from the synchronize handler on, until the connection is lost. */
bool cw_nri_is_connected(const struct cw_nri *nri);

/* Its name and version, such as "cri-o 1.34.0". */
const char *cw_nri_runtime(const struct cw_nri *nri);

/* Gives the container these CPUs. An empty set leaves it as it is. */
void cw_nri_reply_set_cpus(struct cw_nri_reply *reply, const struct cw_cpuset *cpus);

/* Beside its CPUs: the NUMA nodes of its memory. 0 leaves those as they are. */
void cw_nri_reply_set_mems(struct cw_nri_reply *reply, uint64_t nodes);

/* Each adds to a new container's environment, or to its bundle's annotations. It takes copies. */
void cw_nri_reply_set_variable(struct cw_nri_reply *reply, const char *name, const char *value);
void cw_nri_reply_annotate(struct cw_nri_reply *reply, const char *key, const char *value);

/* Fails the runtime's operation, and discards the rest of the answer. */
void cw_nri_reply_refuse(struct cw_nri_reply *reply, const char *format, ...) CW_PRINTF(2, 3);

/* Each gives a value, or NULL. */
const char *cw_nri_pod_label(const struct cw_nri_pod *pod, const char *key);
const char *cw_nri_pod_annotation(const struct cw_nri_pod *pod, const char *key);
const char *cw_nri_container_annotation(const struct cw_nri_container *container, const char *key);
const char *cw_nri_container_variable(const struct cw_nri_container *container, const char *name);

/*
 * Turns a plain path, or systemd's "slice:prefix:id", into the path from the hierarchy's root,
 * with a leading slash. Returns 0, -EINVAL (also for an empty path or "..") or -ENAMETOOLONG.
 */
int cw_nri_cgroup_path(const char *cgroups_path, char *path, size_t size);

/* What the container has asked kubelet for, in thousandths of a CPU. */
int64_t cw_nri_request(const struct cw_nri_resources *resources);
