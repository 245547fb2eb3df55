/* The one thing that sources emit. They run on the ordinary thread, and wait for each answer. */
#pragma once

#include "base/file.h"
#include "base/selector.h"
#include "cgroup/hierarchy.h"
#include "kube/kubelet_checkpoint.h"

#define CW_MAX_DEVICES 16

struct cw_identity {
	char pod_uid[CW_NAME_SIZE];
	char namespace[CW_NAME_SIZE];
	char pod[CW_NAME_SIZE];
	char name[CW_NAME_SIZE];
};

/* Room for "namespace/pod/name". */
#define CW_FULL_NAME_SIZE (3 * CW_NAME_SIZE)
#define CW_FULL_NAME(identity) cw_identity_format(identity, (char[CW_FULL_NAME_SIZE]){ "" })
const char *cw_identity_format(const struct cw_identity *identity, char *text);

struct cw_container_info {
	struct cw_identity identity;
	enum cw_qos qos;
	enum cw_container_kind kind;
	int64_t cpu_milli; /* the request */
	uint64_t device_nodes[CW_MAX_DEVICES];
	size_t device_count;

	bool ineligible;       /* is given no CPUs of its own, though it keeps any that it has */
	bool may_use_reserved; /* even under strict reservation */
	bool has_peers;        /* others in its pod want CPUs too, and they get them all or none */
	bool is_pause;
	bool privileged;
	bool unidentified; /* nothing is known but its cgroup */
	int64_t created;   /* orders the containers that are found running */
	bool has_tasks;    /* already, when it is started */
	bool is_starting; /* the runtime may yet write the cpuset that NRI told it, which may be old
			   */
	bool is_new;      /* it was made while this agent ran */
	uint64_t running_since_ns; /* if it is new and did not wait to be placed; else 0 */

	char cgroup[CW_CGROUP_PATH_SIZE];
	size_t tree_length; /* how much of `cgroup` is the top of its pod tree */
	bool in_pod_cgroup; /* its parent is its pod's */
};

/* Takes the NUMA nodes that a device is near; none, or one device too many, is passed over. */
void cw_container_add_device(struct cw_container_info *info, uint64_t nodes);

enum cw_event_type {
	/* `container` is coming: give it CPUs, and clear them. `pod` may give its whole pod. */
	CW_EVENT_ADMIT,
	CW_EVENT_RESIZE,    /* `container` has a new request */
	CW_EVENT_START,     /* `container` has a cgroup: confine it */
	CW_EVENT_STOP,      /* the cgroup `cgroup_id` is done with; its CPUs stay promised */
	CW_EVENT_POD_FOUND, /* `pod_uid` exists, perhaps with no container running */
	CW_EVENT_POD_ENDED,
	CW_EVENT_INIT_DONE, /* the init containers of `pod_uid` have all finished */
	CW_EVENT_FOLLOW, /* kubelet has decided `followed`, which lasts until the next such event */
	CW_EVENT_TOPOLOGY, /* CPUs have come or gone, and this is the new `topology` */
	CW_EVENT_PAUSE,
	CW_EVENT_RESUME,
	CW_EVENT_SYNCED, /* all that was running at start has been told; writes may begin */
};

/* Kubelet's decisions, and the means to tell that they are no longer its latest. */
struct cw_followed {
	struct cw_kubelet_checkpoint checkpoint;
	const char *path;
	struct cw_file_stamp stamp;
};

struct cw_event {
	enum cw_event_type type;
	const struct cw_container_info *container;
	const struct cw_pod_spec *pod;
	const char *pod_uid;
	uint64_t cgroup_id;
	const struct cw_followed *followed;
	const struct cw_topology *topology;
	cw_label_lookup *label_of; /* set if the source has the pod's `labels` */
	const void *labels;
};

struct cw_answer {
	struct cw_refusal refusal; /* its message is set on any failure */
	struct cw_cpuset cpus;     /* after ADMIT, RESIZE and START */
	bool exclusive;
	bool waiting;       /* for CPUs of its own; another START tries again */
	uint64_t cgroup_id; /* after START */
};

struct cw_sink {
	int (*handle)(void *context, const struct cw_event *event, struct cw_answer *answer);
	void *context;
};

/* Returns 0 or -errno. `answer` may be NULL. */
int cw_emit(const struct cw_sink *sink, const struct cw_event *event, struct cw_answer *answer);
