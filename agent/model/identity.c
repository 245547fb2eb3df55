#include "source/event.h"

const char *cw_identity_format(const struct cw_identity *identity, char *text)
{
	snprintf(text, CW_FULL_NAME_SIZE, "%s/%s/%s", identity->namespace, identity->pod,
		 identity->name);
	return text;
}

void cw_container_add_device(struct cw_container_info *info, uint64_t nodes)
{
	if (nodes && info->device_count < CW_MAX_DEVICES)
		info->device_nodes[info->device_count++] = nodes;
}

int cw_emit(const struct cw_sink *sink, const struct cw_event *event, struct cw_answer *answer)
{
	struct cw_answer unwanted;

	answer = answer ?: &unwanted;
	*answer = (struct cw_answer){ 0 };
	return sink->handle(sink->context, event, answer);
}
