#include "cli/plan/claims.h"

#include <string.h>
#include <sys/param.h>

#include "base/quantity.h"
#include "kube/dra/devices.h"
#include "kube/dra/names.h"

#define DEVICE_CLASS "dra.cpu"
#define EXTENDED_RESOURCE "deviceclass.resource.kubernetes.io/" DEVICE_CLASS

struct reader {
	struct cw_plan *plan;
	const struct cw_manifest_entry *entry;
	struct cw_plan_claims *claims;
	size_t container;
	struct cw_error *error;
};

static struct cw_field find_item(struct cw_field list, const char *key, const char *text)
{
	for (size_t i = 0; i < json_array_size(list.value); i++)
		if (cw_field_is(cw_field_member(cw_field_item(list, i), key), text))
			return cw_field_item(list, i);
	return (struct cw_field){ 0 };
}

/* A fraction is rounded up, as our devices' policy says. An absent field leaves `count` alone. */
static int read_count(struct cw_field field, int *count, struct cw_error *error)
{
	int64_t milli;

	if (!field.value)
		return 0;
	if (cw_quantity_parse_milli(cw_field_text(field) ?: "", &milli) < 0 ||
	    milli > CW_MAX_CPUS * INT64_C(1000))
		return cw_field_fail(field, error, "%s must be a number from 0 to %d", field.name,
				     CW_MAX_CPUS);
	*count = (int)((milli + 999) / 1000);
	return 0;
}

static int add_requests(const struct reader *reader, struct cw_field place, int devices,
			struct cw_plan_request request)
{
	struct cw_plan_claims *claims = reader->claims;

	if (claims->count + (size_t)devices > CW_ARRAY_SIZE(claims->requests))
		return cw_field_fail(place, reader->error,
				     "this pod claims more than %d devices of " DEVICE_CLASS
				     "; ask for an amount of " CW_DRA_CAPACITY
				     " in place of a count",
				     CW_DRA_MAX_PARTS);
	request.container = reader->container;
	while (devices-- > 0)
		claims->requests[claims->count++] = request;
	return 0;
}

static void note_unmodelled(const struct reader *reader, const char *what)
{
	cw_plan_note(reader->plan, "%s/%s: %s of a claim are not modelled",
		     reader->entry->namespace, reader->entry->name, what);
}

static int allocated_node(struct cw_field claim, const char *request)
{
	struct cw_field result = find_item(
		cw_field_path(claim, "status.allocation.devices.results"), "request", request);
	const char *digits = cw_text_after(cw_field_text(cw_field_member(result, "device")) ?: "",
					   CW_DRA_DEVICE_PREFIX);
	long node = digits ? strtol(digits, NULL, 10) : -1;

	return node >= 0 && node < CW_MAX_NODES ? (int)node : -1;
}

static int read_request(const struct reader *reader, struct cw_field claim, struct cw_field item)
{
	struct cw_field exactly = cw_field_member(item, "exactly");
	struct cw_field amounts = cw_field_path(exactly, "capacity.requests");
	struct cw_plan_request request = {
		.node = allocated_node(claim, cw_field_text(cw_field_member(item, "name")) ?: ""),
	};
	int devices = 1;

	if (!exactly.value)
		note_unmodelled(reader, "requests without 'exactly'");
	if (!cw_field_is(cw_field_member(exactly, "deviceClassName"), DEVICE_CLASS))
		return 0;
	if (request.node < 0 && cw_field_member(exactly, "selectors").value)
		note_unmodelled(reader, "the selectors");
	return read_count(cw_field_member(amounts, CW_DRA_CAPACITY), &request.count, reader->error)
		       ?: read_count(cw_field_member(exactly, "count"), &devices, reader->error)
		       ?: add_requests(reader, item, devices, request);
}

/* A pod from a cluster names the claim that was made from its template. */
static struct cw_field find_claim(const struct reader *reader, const char *alias)
{
	const struct cw_manifest_entry *entry = reader->entry;
	struct cw_field own =
		find_item(cw_field_path(entry->pod, "spec.resourceClaims"), "name", alias);
	struct cw_field made =
		find_item(cw_field_path(entry->pod, "status.resourceClaimStatuses"), "name", alias);
	const char *name = cw_field_text(cw_field_member(own, "resourceClaimName"))
				   ?: cw_field_text(cw_field_member(made, "resourceClaimName"));
	const char *template = cw_field_text(cw_field_member(own, "resourceClaimTemplateName"));
	struct cw_field claim = cw_manifest_find_claim(reader->plan->manifest, "ResourceClaim",
						       entry->namespace, name ?: "");

	if (claim.value)
		return claim;
	return cw_field_member(cw_manifest_find_claim(reader->plan->manifest,
						      "ResourceClaimTemplate", entry->namespace,
						      template ?: ""),
			       "spec");
}

static int read_use(const struct reader *reader, struct cw_field use)
{
	const char *alias = cw_field_text(cw_field_member(use, "name")) ?: "";
	const char *only = cw_field_text(cw_field_member(use, "request"));
	struct cw_field claim = find_claim(reader, alias);
	struct cw_field requests = cw_field_path(claim, "spec.devices.requests");
	int r = 0;

	if (!claim.value)
		cw_plan_note(reader->plan,
			     "%s/%s: its claim %s is left out; add that ResourceClaim or its "
			     "template to the input",
			     reader->entry->namespace, reader->entry->name, alias);
	if (cw_field_path(claim, "spec.devices.constraints").value &&
	    !cw_field_path(claim, "status.allocation").value)
		note_unmodelled(reader, "the constraints");
	for (size_t i = 0; r == 0 && i < json_array_size(requests.value); i++)
		if (!only || cw_field_is(cw_field_member(cw_field_item(requests, i), "name"), only))
			r = read_request(reader, claim, cw_field_item(requests, i));
	return r;
}

static int read_container(const struct reader *reader, struct cw_field resources)
{
	struct cw_field extended =
		cw_field_member(cw_field_member(resources, "limits"), EXTENDED_RESOURCE);
	struct cw_field uses = cw_field_member(resources, "claims");
	int devices = 0;
	int r = read_count(extended, &devices, reader->error)
			?: add_requests(reader, extended, devices,
					(struct cw_plan_request){ .node = -1 });

	for (size_t i = 0; r == 0 && i < json_array_size(uses.value); i++)
		r = read_use(reader, cw_field_item(uses, i));
	return r;
}

int cw_plan_claims_read(struct cw_plan *plan, const struct cw_manifest_entry *entry,
			const struct cw_manifest_pod *pod, struct cw_plan_claims *claims,
			struct cw_error *error)
{
	struct cw_field inits = cw_field_path(entry->pod, "spec.initContainers");
	struct cw_field apps = cw_field_path(entry->pod, "spec.containers");
	size_t init_count = json_array_size(inits.value);
	int r = 0;

	for (size_t i = 0; r == 0 && i < pod->spec.container_count; i++) {
		struct cw_field container = i < init_count ? cw_field_item(inits, i)
							   : cw_field_item(apps, i - init_count);

		r = read_container(&(struct reader){ plan, entry, claims, i, error },
				   cw_field_member(container, "resources"));
	}
	return r;
}

/* A container that has been admitted keeps the NUMA nodes that it has. */
static bool keep_nodes(const struct cw_ledger *ledger, const struct cw_manifest_pod *pod,
		       size_t container, struct cw_node_counts *counts)
{
	const struct cw_assignment *held =
		cw_ledger_find(ledger, pod->spec.uid, pod->containers[container].name);

	if (!held)
		return false;
	*counts = (struct cw_node_counts){ .total = cw_cpuset_count(&held->cpus) };
	cw_cpuset_foreach(cpu, &held->cpus)
		counts->on[cw_ledger_topology(ledger)->cpus[cpu].node]++;
	return true;
}

/* The scheduler takes the first device that has room. */
int cw_plan_claims_schedule(const struct cw_plan *plan, const struct cw_plan_claims *claims,
			    const struct cw_manifest_pod *pod, struct cw_node_counts *counts,
			    struct cw_refusal *refusal)
{
	struct cw_dra_offer offer;

	if (!claims->count)
		return 0;
	offer = cw_dra_offer(plan->ledger, &(struct cw_cpuset){ 0 });
	for (size_t i = 0; i < claims->count; i++) {
		const struct cw_plan_request *request = &claims->requests[i];
		struct cw_node_counts *its = &counts[request->container];
		int count = roundup(MAX(request->count, 1), offer.step),
		    node = MAX(request->node, 0);

		pod->containers[request->container].per_node = its;
		if (keep_nodes(plan->ledger, pod, request->container, its))
			continue;
		while (request->node < 0 && node < CW_MAX_NODES && offer.counts[node] < count)
			node++;
		if (node == CW_MAX_NODES) {
			refusal->reason = CW_REFUSAL_UNSCHEDULABLE;
			return cw_fail(
				&refusal->error, -ENOSPC,
				"container %.100s claims %d CPUs on one NUMA node, and none has "
				"that many free",
				CW_PRINTABLE(pod->containers[request->container].name), count);
		}
		offer.counts[node] -= count;
		its->on[node] += count;
		its->total += count;
	}
	return 0;
}
