#include "allocate/transaction.h"

#include <string.h>

#include "allocate/assignments.h"
#include "allocate/bindings.h"
#include "allocate/steering.h"

void cw_transaction_clear(struct cw_transaction *transaction)
{
	free(transaction->savepoint);
	free(transaction->incidents);
	free(transaction->adopted);
	*transaction = (struct cw_transaction){ 0 };
}

int cw_transaction_save(struct cw_allocator *allocator, struct cw_refusal *refusal)
{
	struct cw_transaction *transaction = &allocator->transaction;
	size_t count;
	const struct cw_assignment *assignments = cw_ledger_assignments(allocator->ledger, &count);

	if (transaction->savepoint)
		return 0;
	transaction->savepoint = calloc(count + 1, sizeof(*assignments));
	if (!transaction->savepoint)
		return cw_fail_oom(&refusal->error);
	for (size_t i = 0; i < count; i++)
		transaction->savepoint[i] = assignments[i];
	transaction->savepoint_count = count;
	return 0;
}

const struct cw_assignment *cw_transaction_saved(const struct cw_allocator *allocator,
						 const struct cw_identity *identity)
{
	const struct cw_transaction *transaction = &allocator->transaction;

	return cw_assignment_among(transaction->savepoint, transaction->savepoint_count, identity);
}

void cw_transaction_roll_back(struct cw_allocator *allocator)
{
	struct cw_transaction *transaction = &allocator->transaction;

	if (transaction->savepoint)
		cw_ledger_roll_back(allocator->ledger, transaction->savepoint,
				    transaction->savepoint_count);
	transaction->granted = (struct cw_cpuset){ 0 };
}

static struct cw_cpuset held_by(const struct cw_ledger *ledger, const char *pod_uid)
{
	size_t count;
	const struct cw_assignment *assignments = cw_ledger_assignments(ledger, &count);
	struct cw_cpuset held = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct cw_cpuset its;

		if (strcmp(assignments[i].pod_uid, pod_uid) != 0)
			continue;
		its = cw_ledger_held(ledger, &assignments[i]);
		held = cw_cpuset_or(&held, &its);
	}
	return held;
}

static void reword_for_host(struct cw_refusal *refusal)
{
	const char *message = refusal->error.message;

	cw_error_format(&refusal->error, "%s", cw_text_after(message, "container ") ?: message);
	if (refusal->reason == CW_REFUSAL_UNEXPECTED_ADMISSION)
		refusal->reason = CW_REFUSAL_ON_HOST;
}

int cw_transaction_grant(struct cw_allocator *allocator, cw_ledger_change *change,
			 const struct cw_container_info *info, const struct cw_pod_spec *pod,
			 struct cw_refusal *refusal)
{
	const struct cw_container_spec container = {
		.name = info->identity.name,
		.kind = info->kind,
		.cpu_milli = info->demand.cpu_milli,
		.device_nodes = info->demand.device_nodes,
		.device_count = info->demand.device_count,
		.prefers_devices = info->demand.prefers_devices,
		.idles_siblings = cw_container_idles_siblings(info),
		.cpuset = cw_cpuset_is_empty(&info->demand.cpuset) ? NULL : &info->demand.cpuset,
		.per_node = cw_container_has_claim(info) ? &info->demand.per_node : NULL,
	};
	struct cw_steering steering;
	struct cw_pod_spec whole;
	struct cw_pod_spec alone = {
		.uid = info->identity.pod_uid,
		.qos = info->qos,
		.containers = &container,
		.container_count = 1,
	};
	struct cw_transaction *transaction = &allocator->transaction;
	struct cw_cpuset before = held_by(allocator->ledger, alone.uid), after, gained;
	int r = cw_transaction_save(allocator, refusal);

	r = r ?: cw_steer(allocator, info, &alone, &steering, refusal);
	whole = pod ? *pod : alone;
	whole.steering = alone.steering;
	r = r ?: change(allocator->ledger, &whole, refusal);
	if (r < 0 && info->is_pin)
		reword_for_host(refusal);
	if (r < 0)
		return r;
	cw_binding_update(allocator, info);
	after = held_by(allocator->ledger, alone.uid);
	gained = cw_cpuset_minus(&after, &before);
	transaction->granted = cw_cpuset_or(&transaction->granted, &gained);
	transaction->ledger_changed |= !cw_cpuset_is_empty(&after);
	return 0;
}

struct cw_incident *cw_transaction_report(struct cw_allocator *allocator, enum cw_kind kind,
					  const struct cw_identity *container, const char *detail)
{
	struct cw_transaction *transaction = &allocator->transaction;
	struct cw_incident *incident = reallocarray(
		transaction->incidents, transaction->incident_count + 1, sizeof(*incident));

	if (!incident)
		return NULL;
	transaction->incidents = incident;
	incident += transaction->incident_count++;
	*incident = (struct cw_incident){ .kind = kind, .container = *container, .cpu = -1 };
	cw_incident_set_reported(incident, detail);
	return incident;
}
