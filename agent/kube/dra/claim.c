#include "kube/dra/claim.h"

#include <string.h>

#include "base/json.h"
#include "base/quantity.h"
#include "kube/dra/names.h"
#include "kube/manifest_pod.h"

int cw_dra_claim_consumer(const json_t *claim, struct cw_identity *pod, struct cw_error *error)
{
	const json_t *consumers = cw_json_at(claim, "status", "reservedFor");
	const json_t *first = json_array_get(consumers, 0);

	*pod = (struct cw_identity){ 0 };
	if (json_array_size(consumers) != 1)
		return cw_fail(
			error, -EINVAL,
			"it is reserved for %zu consumers, and exclusive CPUs are for one pod; "
			"use a ResourceClaimTemplate",
			json_array_size(consumers));
	if (strcmp(cw_json_text(first, "resource"), "pods") != 0 || !*cw_json_text(first, "uid") ||
	    !cw_text_copy(pod->pod_uid, CW_NAME_SIZE, cw_json_text(first, "uid")) ||
	    !cw_text_copy(pod->pod, CW_NAME_SIZE, cw_json_text(first, "name")) ||
	    !cw_text_copy(pod->namespace, CW_NAME_SIZE,
			  cw_json_text(claim, "metadata", "namespace")))
		return cw_fail(error, -EINVAL, "it is reserved for something other than a pod");
	return 0;
}

/* Whether the pod calls the claim `alias`. With NULL, whether it has any name for it. */
static bool is_alias(const json_t *pod, const json_t *claim, const char *alias)
{
	/* The second has the names of the claims that were made from templates. */
	const json_t *const lists[] = { cw_json_at(pod, "spec", "resourceClaims"),
					cw_json_at(pod, "status", "resourceClaimStatuses") };
	const json_t *each;
	size_t place;

	for (size_t i = 0; i < CW_ARRAY_SIZE(lists); i++)
		json_array_foreach(lists[i], place, each)
			if ((!alias || strcmp(cw_json_text(each, "name"), alias) == 0) &&
			    json_equal(cw_json_at(each, "resourceClaimName"),
				       cw_json_at(claim, "metadata", "name")))
				return true;
	return false;
}

/* The scheduler makes one claim for all that the pod asks for as extended resources. */
static const json_t *extended_status(const json_t *pod, const json_t *claim)
{
	const json_t *status = cw_json_at(pod, "status", "extendedResourceClaimStatus");

	return json_equal(cw_json_at(status, "resourceClaimName"),
			  cw_json_at(claim, "metadata", "name"))
		       ? status
		       : NULL;
}

/* A result's request may be "REQUEST/SUBREQUEST", and a container may name either. */
static bool uses(const json_t *container, const json_t *pod, const json_t *claim,
		 const char *request)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(extended_status(pod, claim), "requestMappings"), i, each)
		if (strcmp(cw_json_text(each, "requestName"), request) == 0 &&
		    json_equal(cw_json_at(each, "containerName"), cw_json_at(container, "name")))
			return true;
	json_array_foreach(cw_json_at(container, "resources", "claims"), i, each) {
		const char *named = cw_json_text(each, "request");
		const char *rest = cw_text_after(request, named);

		if (is_alias(pod, claim, cw_json_text(each, "name")) && rest &&
		    (!*named || !*rest || *rest == '/'))
			return true;
	}
	return false;
}

/* Returns 1 with the container in `part`, 0 if none uses the request, or -EINVAL. */
static int find_user(const json_t *pod, const struct cw_pod_spec *spec, const json_t *claim,
		     const char *request, struct cw_claim_part *part, struct cw_error *error)
{
	const json_t *inits = cw_json_at(pod, "spec", "initContainers");
	const json_t *apps = cw_json_at(pod, "spec", "containers");
	const struct cw_container_spec *user = NULL;

	for (size_t i = 0; i < spec->container_count; i++) {
		const json_t *container =
			json_array_get(inits, i)
				?: json_array_get(apps, i - json_array_size(inits));

		if (!uses(container, pod, claim, request))
			continue;
		if (user)
			return cw_fail(
				error, -EINVAL,
				"containers %.100s and %.100s both use its request %.100s, and "
				"exclusive CPUs are for one; give each a request of its own",
				user->name, spec->containers[i].name, request);
		user = &spec->containers[i];
	}
	if (!user)
		return 0;
	part->kind = user->kind;
	(void)cw_text_copy(part->owner.name, CW_NAME_SIZE, user->name);
	return 1;
}

static int read_amount(const json_t *result, struct cw_claim_part *part, struct cw_error *error)
{
	const char *device = cw_json_text(result, "device");
	const char *digits = cw_text_after(device, CW_DRA_DEVICE_PREFIX) ?: "";
	const char *amount = cw_json_text(result, "consumedCapacity", CW_DRA_CAPACITY);
	char *end;
	long node = strtol(digits, &end, 10);
	int64_t milli;

	if (end == digits || *end || node < 0 || node >= CW_MAX_NODES)
		return cw_fail(error, -EINVAL, "'%.100s' is no device of ours", device);
	if (!*amount)
		return cw_fail(error, -EINVAL,
			       "its allocation has no amount of " CW_DRA_CAPACITY
			       "; enable the feature gate DRAConsumableCapacity");
	if (cw_quantity_parse_milli(amount, &milli) < 0 || milli < 1000 || milli % 1000 != 0 ||
	    milli > CW_MAX_CPUS * INT64_C(1000))
		return cw_fail(error, -EINVAL,
			       "'%.100s' is not a whole number of CPUs from 1 to %d", amount,
			       CW_MAX_CPUS);
	part->node = (int)node;
	part->count = (int)(milli / 1000);
	return 0;
}

/* The driver has no parameters. Refuse any, since their author expects them to have an effect. */
static int check_parameters(const json_t *claim, struct cw_error *error)
{
	const json_t *each;
	size_t i;

	json_array_foreach(cw_json_at(claim, "status", "allocation", "devices", "config"), i,
			   each) {
		const char *driver = cw_json_text(each, "opaque", "driver");

		if (strcmp(driver, CW_DRA_DRIVER) == 0 || strcmp(driver, CW_DRA_OTHER_DRIVER) == 0)
			return cw_fail(error, -EINVAL,
				       "its %s has parameters for the driver %s, and cpuwarden "
				       "takes none; remove that config",
				       strcmp(cw_json_text(each, "source"), "FromClass") == 0
					       ? "DeviceClass"
					       : "spec",
				       driver);
	}
	return 0;
}

int cw_dra_claim_read(const json_t *claim, const json_t *pod,
		      struct cw_claim_part parts[CW_DRA_MAX_PARTS], struct cw_error *error)
{
	const json_t *results = cw_json_at(claim, "status", "allocation", "devices", "results");
	CW_AUTO(cw_manifest_pod_clear) struct cw_manifest_pod manifest = { 0 };
	struct cw_claim_part part = { 0 };
	int count = 0, r = cw_dra_claim_consumer(claim, &part.owner, error);
	const json_t *result;
	size_t i;

	if (r < 0)
		return r;
	if (!is_alias(pod, claim, NULL) && !extended_status(pod, claim))
		return cw_fail(error, -EAGAIN, "the API server has not told of it in pod %s yet",
			       part.owner.pod);
	r = check_parameters(claim, error);
	if (r < 0)
		return r;
	if (json_array_size(results) > CW_DRA_MAX_PARTS)
		return cw_fail(error, -E2BIG, "it has more than %d devices", CW_DRA_MAX_PARTS);
	if (cw_manifest_pod_read_accepted(pod, &manifest) < 0)
		return cw_fail_oom(error);
	part.is_guaranteed = manifest.spec.qos == CW_QOS_GUARANTEED;
	(void)cw_text_copy(part.claim_uid, CW_NAME_SIZE, cw_json_text(claim, "metadata", "uid"));

	json_array_foreach(results, i, result) {
		/* Administrative access takes no capacity, and so gets no CPUs. */
		if (strcmp(cw_json_text(result, "driver"), CW_DRA_DRIVER) != 0 ||
		    json_is_true(cw_json_at(result, "adminAccess")))
			continue;
		r = read_amount(result, &part, error);
		if (r == 0)
			r = find_user(pod, &manifest.spec, claim, cw_json_text(result, "request"),
				      &part, error);
		if (r < 0)
			return r;
		part.result = i;
		if (r > 0)
			parts[count++] = part;
	}
	return count;
}
