#include "model/demand.h"

#include "base/json.h"

static const struct {
	const char *name;
	int64_t milli;
} amounts[] = {
	[CW_AMOUNT_MILLI] = { "cpu_milli", 1 },
	[CW_AMOUNT_COUNT] = { "count", 1000 },
};

void cw_demand_add_device(struct cw_demand *demand, uint64_t nodes)
{
	if (nodes && demand->device_count < CW_MAX_DEVICES)
		demand->device_nodes[demand->device_count++] = nodes;
}

void cw_demand_add_memory(struct cw_demand *demand, const char *mems)
{
	struct cw_cpuset nodes = { 0 };

	(void)cw_cpuset_parse(mems, &nodes);
	cw_demand_add_device(demand, nodes.words[0]);
	demand->memory_nodes = nodes.words[0];
	demand->prefers_devices |= nodes.words[0] != 0;
}

struct cw_demand cw_demand_near_devices(const struct cw_demand *asked)
{
	struct cw_demand demand = *asked;

	demand.prefers_devices = true;
	demand.device_count = 0;
	for (size_t i = 0; i < asked->device_count; i++)
		cw_demand_add_device(&demand, asked->device_nodes[i]);
	return demand;
}

int cw_demand_add_to_json(json_t *object, const struct cw_demand *demand, enum cw_amount_key key)
{
	const struct cw_tuning *tuning = &demand->tuning;
	json_auto_t *nodes = json_array();

	for (size_t i = 0; i < demand->device_count; i++)
		if (json_array_append_new(nodes,
					  json_integer((json_int_t)demand->device_nodes[i])) < 0)
			return -ENOMEM;
	if (json_object_update_new(
		    object,
		    json_pack("{sI ss* sO so* so*}", amounts[key].name,
			      (json_int_t)(demand->cpu_milli / amounts[key].milli), "cpuset",
			      cw_cpuset_is_empty(&demand->cpuset) ? NULL
								  : CW_CPULIST(&demand->cpuset),
			      "device_nodes", nodes, "force",
			      demand->is_forced ? json_true() : NULL, "tuning",
			      cw_tuning_is_empty(tuning) ? NULL : cw_tuning_to_json(tuning))) < 0)
		return -ENOMEM;
	return 0;
}

int cw_demand_from_json(const json_t *object, enum cw_amount_key key, struct cw_demand *demand,
			struct cw_error *error)
{
	json_int_t amount = json_integer_value(cw_json_at(object, amounts[key].name));
	const json_t *cpuset = cw_json_at(object, "cpuset");
	const json_t *nodes = cw_json_at(object, "device_nodes");

	*demand = (struct cw_demand){ 0 };
	if (amount < 0 || amount > CW_MAX_CPUS * INT64_C(1000) / amounts[key].milli ||
	    json_array_size(nodes) > CW_MAX_DEVICES ||
	    (cpuset && cw_json_to_cpuset(cpuset, &demand->cpuset) < 0))
		return cw_fail(error, -EINVAL, "its %s, cpuset or devices are malformed",
			       amounts[key].name);
	demand->cpu_milli = amount * amounts[key].milli;
	demand->is_forced = json_is_true(cw_json_at(object, "force"));
	demand->device_count = json_array_size(nodes);
	for (size_t i = 0; i < demand->device_count; i++)
		demand->device_nodes[i] = (uint64_t)json_integer_value(json_array_get(nodes, i));
	return cw_tuning_from_json(cw_json_at(object, "tuning"), &demand->tuning, error);
}
