#include "report/memory.h"

#include "base/json.h"
#include "kernel/memory.h"

/* Any program has this much memory from its launcher and its libraries, on whatever node. */
#define NEGLIGIBLE_BYTES (UINT64_C(4) << 20)
#define NEGLIGIBLE_PERCENT 10

json_t *cw_memory_json(const struct cw_memory_map *map)
{
	json_t *list = map ? json_array() : json_null();

	for (int node = 0; map && node < CW_MAX_NODES; node++) {
		uint64_t huge = cw_memory_huge(&map->on[node]),
			 all = huge + map->on[node].bytes[CW_PAGES_ORDINARY];

		if (all)
			(void)json_array_append_new(
				list, json_pack("{si sI sI}", "node", node, "bytes",
						(json_int_t)all, "huge_bytes", (json_int_t)huge));
	}
	return list;
}

struct cw_error cw_memory_describe(const json_t *list)
{
	struct cw_error text = { "" };
	const json_t *each;
	size_t i;

	json_array_foreach(list, i, each) {
		uint64_t huge = (uint64_t)json_integer_value(cw_json_at(each, "huge_bytes"));

		cw_error_format(&text, "%s%s%s on node %lld", text.message, i ? ", " : "",
				CW_BYTES((uint64_t)json_integer_value(cw_json_at(each, "bytes"))),
				json_integer_value(cw_json_at(each, "node")));
		if (huge)
			cw_error_format(&text, "%s (%s in huge pages)", text.message,
					CW_BYTES(huge));
	}
	return text;
}

static bool is_much(uint64_t part, uint64_t whole)
{
	return part > whole / 100 * NEGLIGIBLE_PERCENT;
}

static bool has_far_device(const struct cw_subject *subject, const struct cw_topology *topology,
			   struct cw_error *message)
{
	uint64_t own = cw_local_nodes(topology, &subject->own, CW_ALL_NODES);
	const struct cw_cpuset own_list = cw_cpuset_of_word(own);

	for (size_t i = 0; i < subject->demand->device_count; i++) {
		const struct cw_cpuset nodes = cw_cpuset_of_word(subject->demand->device_nodes[i]);

		if (!nodes.words[0] || (nodes.words[0] & own) ||
		    nodes.words[0] == subject->demand->memory_nodes)
			continue;
		cw_error_format(message,
				"one of its devices is on NUMA node %.200s, and its CPUs are on "
				"node %.200s",
				CW_CPULIST(&nodes), CW_CPULIST(&own_list));
		return true;
	}
	return false;
}

bool cw_memory_is_local(const struct cw_subject *subject, const struct cw_topology *topology,
			struct cw_error *message)
{
	const struct cw_cpuset local = cw_cpuset_of_word(
		cw_local_nodes(topology, &subject->own, cw_kernel_nodes_with_memory()));
	const struct cw_memory all = cw_memory_on(subject->memory, CW_ALL_NODES),
			       far = cw_memory_on(subject->memory, ~local.words[0]);
	uint64_t far_ordinary = far.bytes[CW_PAGES_ORDINARY];
	json_auto_t *list = cw_memory_json(subject->memory);

	if (has_far_device(subject, topology, message))
		return false;
	if (!is_much(cw_memory_huge(&far), cw_memory_huge(&all)) &&
	    (far_ordinary <= NEGLIGIBLE_BYTES ||
	     !is_much(far_ordinary, all.bytes[CW_PAGES_ORDINARY]))) {
		cw_error_format(message, "its memory is near its CPUs, on NUMA node %.200s",
				CW_CPULIST(&local));
		return true;
	}
	cw_error_format(message, "its CPUs are on NUMA node %.100s, and it has %.400s%s",
			CW_CPULIST(&local), cw_memory_describe(list).message,
			subject->may_be_bound ? "; the tuning option 'mems: local' moves the "
						"memory if there is room for it"
					      : "");
	return false;
}
