#include "kube/nri/reply.h"

#include <stdarg.h>
#include <string.h>

#include "base/index.h"
#include "base/text.h"
#include "kube/nri/frame.h"

#define NO_QUOTA (-1)

/* The nest of messages that changes one container. */
struct cw_nri_change {
	Wire__Update update;
	Wire__UpdateOs os;
	Wire__Resources resources;
	Wire__Cpu cpu;
	Wire__Signed quota;
	char id[];
};

static struct cw_nri_change *change_new(const char *id)
{
	size_t id_size = strlen(id) + 1;
	struct cw_nri_change *change = malloc(sizeof(*change) + id_size);

	if (!change)
		return NULL;
	*change = (struct cw_nri_change){ WIRE__UPDATE__INIT, WIRE__UPDATE_OS__INIT,
					  WIRE__RESOURCES__INIT, WIRE__CPU__INIT,
					  WIRE__SIGNED__INIT };
	change->update.container_id = memcpy(change->id, id, id_size);
	change->update.os = &change->os;
	change->os.resources = &change->resources;
	change->resources.cpu = &change->cpu;
	change->cpu.cpus = NULL;
	return change;
}

static void change_free(struct cw_nri_change *change)
{
	if (change)
		free(change->cpu.cpus);
	free(change);
}

static struct cw_nri_change *change_of(Wire__Update *update)
{
	return cw_container_of(update, struct cw_nri_change, update);
}

void cw_nri_reply_clear(struct cw_nri_reply *reply)
{
	change_free(CW_TAKE_PTR(reply->subject));
	while (reply->update_count > 0)
		change_free(change_of(reply->updates[--reply->update_count]));
	cw_free(&reply->updates);
}

/* Takes `change`, even if it fails. */
static int append(struct cw_nri_reply *reply, struct cw_nri_change *change)
{
	Wire__Update **updates =
		reallocarray(reply->updates, reply->update_count + 1, sizeof(Wire__Update *));

	if (!updates) {
		change_free(change);
		return -ENOMEM;
	}
	reply->updates = updates;
	updates[reply->update_count++] = &change->update;
	return 0;
}

static struct cw_nri_change *change_subject(struct cw_nri_reply *reply)
{
	if (!reply->subject)
		reply->subject = change_new(reply->subject_id ?: "");
	return reply->subject;
}

/* The runtime fails a request whose response names a container twice. */
static struct cw_nri_change *change_container(struct cw_nri_reply *reply, const char *id)
{
	struct cw_nri_change *change;

	if (reply->subject_id && strcmp(id, reply->subject_id) == 0)
		return change_subject(reply);
	for (size_t i = 0; i < reply->update_count; i++)
		if (strcmp(reply->updates[i]->container_id, id) == 0)
			return change_of(reply->updates[i]);

	change = change_new(id);
	if (!change)
		return NULL;
	/* It may be exiting, which is no reason to fail the subject. */
	change->update.ignore_failure = true;
	return append(reply, change) == 0 ? change : NULL;
}

static void set_cpus(struct cw_nri_reply *reply, struct cw_nri_change *change,
		     const struct cw_cpuset *cpus)
{
	if (change) {
		free(change->cpu.cpus);
		change->cpu.cpus = strdup(CW_CPULIST(cpus));
	}
	if (!change || !change->cpu.cpus)
		reply->out_of_memory = true;
}

void cw_nri_reply_set_cpus(struct cw_nri_reply *reply, const struct cw_cpuset *cpus)
{
	if (!cw_cpuset_is_empty(cpus))
		set_cpus(reply, change_subject(reply), cpus);
}

void cw_nri_reply_update(struct cw_nri_reply *reply, const char *container_id,
			 const struct cw_cpuset *cpus)
{
	if (!cw_cpuset_is_empty(cpus))
		set_cpus(reply, change_container(reply, container_id), cpus);
}

void cw_nri_reply_lift_quota(struct cw_nri_reply *reply)
{
	struct cw_nri_change *change = change_subject(reply);

	if (!change) {
		reply->out_of_memory = true;
		return;
	}
	change->quota.value = NO_QUOTA;
	change->cpu.quota = &change->quota;
}

void cw_nri_reply_refuse(struct cw_nri_reply *reply, const char *format, ...)
{
	char text[sizeof(reply->refusal)];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	/* Go rejects a protobuf string that is not UTF-8, and the refusal with it. */
	(void)cw_text_escape(reply->refusal, sizeof(reply->refusal), text);
	reply->refused = true;
}

int cw_nri_reply_pack_adjusting(struct cw_nri_reply *reply, ProtobufCBinaryData *payload)
{
	Wire__CreateResponse response = WIRE__CREATE_RESPONSE__INIT;
	Wire__Adjustment adjustment = WIRE__ADJUSTMENT__INIT;
	Wire__AdjustmentOs os = WIRE__ADJUSTMENT_OS__INIT;

	if (reply->subject) {
		os.resources = &reply->subject->resources;
		adjustment.os = &os;
		response.adjustment = &adjustment;
	}
	response.updates = reply->updates;
	response.n_updates = reply->update_count;
	return cw_nri_pack(&response.base, payload);
}

int cw_nri_reply_pack_updating(struct cw_nri_reply *reply, ProtobufCBinaryData *payload)
{
	/* Last, so that the others have left its new CPUs. */
	if (reply->subject && append(reply, CW_TAKE_PTR(reply->subject)) < 0)
		return -ENOMEM;
	return cw_nri_reply_pack_others(reply, payload);
}

int cw_nri_reply_pack_others(struct cw_nri_reply *reply, ProtobufCBinaryData *payload)
{
	Wire__UpdatesResponse response = WIRE__UPDATES_RESPONSE__INIT;

	response.updates = reply->updates;
	response.n_updates = reply->update_count;
	return cw_nri_pack(&response.base, payload);
}
