/* Follows the objects of one kind that match a field: lists them, then watches, for ever. */
#pragma once

#include "kube/api/request.h"
#include "kube/api/retry.h"
#include "kube/api/text.h"

struct cw_api_watched {
	const char *resource; /* such as "pods" */
	const char *field;    /* that must equal the node's name */

	/* Each returns 0 or -ENOMEM, upon which all is listed again. */
	int (*listed)(void *context, const json_t *items);
	int (*changed)(void *context, const json_t *object, bool deleted);

	void (*connected)(void *context); /* may be NULL */
	cw_api_trimmer *trim;             /* for the items of a list; may be NULL */

	const char *group;    /* such as "/apis/GROUP/v1"; NULL for the core group */
	const char *selector; /* that further fields must match, encoded for a URL; or NULL */
};

struct cw_api_watch {
	const struct cw_api_server *server;
	const struct cw_api_watched *watched;
	const char *node_name;
	void *context;

	bool connected;
	bool listed;
	char version[128]; /* the last resourceVersion seen */
	size_t scanned;    /* how much of the next line has been searched for its end */
	uint64_t started;
	struct cw_retry next;
	struct cw_api_request *request;
};

/* The first four members must be set, and the rest zero. Returns 0 or -ENOMEM. */
int cw_api_watch_start(struct cw_api_watch *watch);
void cw_api_watch_stop(struct cw_api_watch *watch);

/* Whether a write has failed only because the watch has yet to bring the object's latest state. */
static inline bool cw_api_watch_is_behind(int status)
{
	return status == HTTP_CONFLICT || status == HTTP_NOTFOUND;
}
