/* Prints the metrics of a made-up node on which every metric has a series, and so its labels. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "report/metrics.h"

static const struct cw_container_info info = {
	.identity = { .namespace = "shop", .pod = "db", .name = "main" },
};

static struct cw_snapshot *make_snapshot(void)
{
	static const struct cw_loss_totals lost;
	static const struct cw_memory_map memory;
	static const struct cw_owner_view owner;
	struct cw_snapshot *snapshot =
		calloc(1, sizeof(*snapshot) + 2 * sizeof(snapshot->containers[0]));

	if (!snapshot)
		return NULL;
	snapshot->withheld.count = snapshot->numa_node_count = 1;
	snapshot->containers[snapshot->container_count++] = (struct cw_container_view){
		.info = &info,
		.placement = CW_PLACEMENT_EXCLUSIVE,
		.status.conflicts = 1,
		.owner = &owner,
		.memory = &memory,
		.lost = &lost,
	};
	snapshot->containers[snapshot->container_count++] = (struct cw_container_view){
		.info = &info,
		.placement = CW_PLACEMENT_UNPLACED,
	};
	return snapshot;
}

int main(void)
{
	static const struct cw_topology topology = { .nodes = CW_NODE_BIT(0) };
	struct cw_subject subject = {
		.identity = info.identity,
		.conditions = json_pack("[{s:s, s:b}]", "type", "Placed", "status", true),
	};
	const struct cw_metrics_input input = {
		.snapshot = make_snapshot(),
		.subjects = &(struct cw_subjects){ &subject, 1 },
		.topology = &topology,
		.sharers = { .count = 1, .worst = { { .identity = info.identity } } },
	};
	struct evbuffer *out = evbuffer_new();

	if (!input.snapshot || !out)
		return EXIT_FAILURE;
	cw_metrics_render(out, &input);
	while (evbuffer_get_length(out))
		if (evbuffer_write(out, STDOUT_FILENO) < 0)
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
