/* Collects a handler's answer, and encodes it. */
#pragma once

#include "kube/nri/nri.h"
#include "nri.pb-c.h"

struct cw_nri_change;

/* { 0 } changes nothing, for an event that is about no one container. */
struct cw_nri_reply {
	const char *subject_id; /* the container that the event is about */
	struct cw_nri_change *subject;
	Wire__Update **updates; /* of the others; each is part of a struct cw_nri_change */
	size_t update_count;
	bool out_of_memory;
	bool refused;
	char refusal[sizeof(struct cw_error)];
};

void cw_nri_reply_clear(struct cw_nri_reply *reply);

/*
 * The three kinds of response: with the subject as an adjustment, as an update, or left out. Each
 * returns 0 or -ENOMEM.
 */
int cw_nri_reply_pack_adjusting(struct cw_nri_reply *reply, ProtobufCBinaryData *payload);
int cw_nri_reply_pack_updating(struct cw_nri_reply *reply, ProtobufCBinaryData *payload);
int cw_nri_reply_pack_others(struct cw_nri_reply *reply, ProtobufCBinaryData *payload);
