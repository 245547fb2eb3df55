#include "kube/nri/reply.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

#include "base/text.h"
#include "kube/nri/frame.h"

void cw_nri_reply_set_cpus(struct cw_nri_reply *reply, const struct cw_cpuset *cpus)
{
	reply->cpus = *cpus;
}

void cw_nri_reply_set_mems(struct cw_nri_reply *reply, uint64_t nodes)
{
	reply->mems = cw_cpuset_of_word(nodes);
}

static void add_pair(struct cw_nri_pairs *pairs, const char *key, const char *value)
{
	Wire__Label *pair = &pairs->each[pairs->count++];

	assert(pairs->count <= CW_NRI_MAX_PAIRS);
	wire__label__init(pair);
	pair->key = strdup(key);
	pair->value = strdup(value);
}

void cw_nri_reply_set_variable(struct cw_nri_reply *reply, const char *name, const char *value)
{
	add_pair(&reply->variables, name, value);
}

void cw_nri_reply_annotate(struct cw_nri_reply *reply, const char *key, const char *value)
{
	add_pair(&reply->annotations, key, value);
}

static void clear_pairs(struct cw_nri_pairs *pairs)
{
	for (; pairs->count > 0; pairs->count--) {
		free(pairs->each[pairs->count - 1].key);
		free(pairs->each[pairs->count - 1].value);
	}
}

void cw_nri_reply_clear(struct cw_nri_reply *reply)
{
	clear_pairs(&reply->variables);
	clear_pairs(&reply->annotations);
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

/* The nested messages that give a container its CPUs. */
struct pinning {
	Wire__Resources resources;
	Wire__Cpu cpu;
	struct cw_cpulist cpus, mems;
};

static Wire__Resources *pin(struct pinning *pinning, const struct cw_nri_reply *reply)
{
	wire__resources__init(&pinning->resources);
	wire__cpu__init(&pinning->cpu);
	pinning->cpu.cpus = (char *)cw_cpuset_format(&reply->cpus, &pinning->cpus);
	pinning->cpu.mems = (char *)cw_cpuset_format(&reply->mems, &pinning->mems);
	pinning->resources.cpu = &pinning->cpu;
	return &pinning->resources;
}

/* Returns false if a copy could not be made. */
static bool list_pairs(const struct cw_nri_pairs *pairs, Wire__Label *list[CW_NRI_MAX_PAIRS])
{
	for (size_t i = 0; i < pairs->count; i++) {
		list[i] = (Wire__Label *)&pairs->each[i];
		if (!list[i]->key || !list[i]->value)
			return false;
	}
	return true;
}

int cw_nri_reply_pack_create(const struct cw_nri_reply *reply, ProtobufCBinaryData *payload)
{
	Wire__CreateResponse response = WIRE__CREATE_RESPONSE__INIT;
	Wire__Adjustment adjustment = WIRE__ADJUSTMENT__INIT;
	Wire__AdjustmentOs os = WIRE__ADJUSTMENT_OS__INIT;
	Wire__Label *variables[CW_NRI_MAX_PAIRS], *annotations[CW_NRI_MAX_PAIRS];
	bool sets_cpus = !cw_cpuset_is_empty(&reply->cpus);
	struct pinning pinning;

	if (!sets_cpus && !reply->variables.count && !reply->annotations.count)
		return 0;
	if (!list_pairs(&reply->variables, variables) ||
	    !list_pairs(&reply->annotations, annotations))
		return -ENOMEM;
	os.resources = pin(&pinning, reply);
	adjustment.os = sets_cpus ? &os : NULL;
	adjustment.env = variables;
	adjustment.n_env = reply->variables.count;
	adjustment.annotations = annotations;
	adjustment.n_annotations = reply->annotations.count;
	response.adjustment = &adjustment;
	return cw_nri_pack(&response.base, payload);
}

int cw_nri_reply_pack_update(const struct cw_nri_reply *reply, ProtobufCBinaryData *payload)
{
	Wire__UpdateResponse response = WIRE__UPDATE_RESPONSE__INIT;
	Wire__Update update = WIRE__UPDATE__INIT, *updates[] = { &update };
	Wire__UpdateOs os = WIRE__UPDATE_OS__INIT;
	struct pinning pinning;

	if (cw_cpuset_is_empty(&reply->cpus))
		return 0;
	os.resources = pin(&pinning, reply);
	update.container_id = (char *)reply->container_id;
	update.os = &os;
	response.updates = updates;
	response.n_updates = CW_ARRAY_SIZE(updates);
	return cw_nri_pack(&response.base, payload);
}
