#include "kube/nri/reply.h"

#include <stdarg.h>

#include "base/text.h"
#include "kube/nri/frame.h"

void cw_nri_reply_set_cpus(struct cw_nri_reply *reply, const struct cw_cpuset *cpus)
{
	reply->cpus = *cpus;
}

void cw_nri_reply_export_cpus(struct cw_nri_reply *reply, const char *variable)
{
	reply->variable = variable;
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

/* The nest of messages that gives a container its CPUs. */
struct pinning {
	Wire__Resources resources;
	Wire__Cpu cpu;
	struct cw_cpulist list;
};

static Wire__Resources *pin(struct pinning *pinning, const struct cw_cpuset *cpus)
{
	wire__resources__init(&pinning->resources);
	wire__cpu__init(&pinning->cpu);
	(void)cw_cpuset_format(cpus, &pinning->list);
	pinning->cpu.cpus = pinning->list.text;
	pinning->resources.cpu = &pinning->cpu;
	return &pinning->resources;
}

int cw_nri_reply_pack_create(const struct cw_nri_reply *reply, ProtobufCBinaryData *payload)
{
	Wire__CreateResponse response = WIRE__CREATE_RESPONSE__INIT;
	Wire__Adjustment adjustment = WIRE__ADJUSTMENT__INIT;
	Wire__AdjustmentOs os = WIRE__ADJUSTMENT_OS__INIT;
	Wire__Label variable = WIRE__LABEL__INIT, *environment[] = { &variable };
	struct pinning pinning;

	if (cw_cpuset_is_empty(&reply->cpus))
		return 0;
	os.resources = pin(&pinning, &reply->cpus);
	adjustment.os = &os;
	variable.key = (char *)reply->variable;
	variable.value = pinning.list.text;
	adjustment.env = environment;
	adjustment.n_env = reply->variable ? CW_ARRAY_SIZE(environment) : 0;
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
	os.resources = pin(&pinning, &reply->cpus);
	update.container_id = (char *)reply->container_id;
	update.os = &os;
	response.updates = updates;
	response.n_updates = CW_ARRAY_SIZE(updates);
	return cw_nri_pack(&response.base, payload);
}
