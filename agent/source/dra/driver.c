#include "source/dra/driver.h"

#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "kube/dra/plugin.h"
#include "kube/dra/slices.h"
#include "source/runtime.h"

struct cw_dra_driver {
	struct cw_dra_driver_config config;
	struct cw_dra_plugin *plugin;       /* NULL if kubelet has nothing to ask */
	struct cw_dra_slices *slices;       /* NULL unless it serves */
	struct cw_claim_statuses *statuses; /* NULL unless it serves */
	bool is_failing;
	bool is_done; /* it does not serve new claims, and the last one has ended */
};

/* A claim's containers, which all get their CPUs or none does. */
struct grant {
	struct cw_claims *claims;
	const struct cw_claim_part *parts;
	size_t count;
	bool is_known; /* the parts are already on record */
};

static struct cw_container_info info_of(const struct grant *grant, const struct cw_claim_part *part)
{
	struct cw_container_info info = {
		.identity = part->owner,
		.qos = part->is_guaranteed ? CW_QOS_GUARANTEED : CW_QOS_BURSTABLE,
		.kind = part->kind,
		.demand.per_node =
			cw_claims_counts(grant->claims, part->owner.pod_uid, part->owner.name),
	};

	for (size_t i = 0; !grant->is_known && i < grant->count; i++)
		if (cw_identity_is_same_owner(&grant->parts[i].owner, &part->owner))
			cw_claim_part_add(&grant->parts[i], &info.demand.per_node);
	return info;
}

/* Returns whether any part of that claim is on record. A NULL `pod_uid` stands for any pod. */
static bool mark(struct cw_claims *claims, const char *claim_uid, const char *pod_uid,
		 bool is_unprepared)
{
	bool is_known = false;

	cw_claims_foreach(entry, claims) {
		if (strcmp(entry->part.claim_uid, claim_uid) != 0 ||
		    (pod_uid && strcmp(entry->part.owner.pod_uid, pod_uid) != 0))
			continue;
		claims->is_unsaved |= CW_TAKE(entry->is_unprepared, is_unprepared) != is_unprepared;
		is_known = true;
	}
	return is_known;
}

/* Without the record, the next agent would treat the pod as if it had no claim. */
static int record(void *context, bool with_batch, struct cw_error *error)
{
	const struct grant *grant = context;
	const struct cw_claim_part *parts = grant->parts;

	if (grant->is_known)
		(void)mark(grant->claims, parts->claim_uid, parts->owner.pod_uid, false);
	else if (!with_batch)
		cw_claims_drop(grant->claims, parts->owner.pod_uid, parts->claim_uid);
	else if (cw_claims_add(grant->claims, parts, grant->count) < 0)
		return cw_fail_oom(error);
	return cw_claims_save(grant->claims, error);
}

static int give_cpus(struct cw_dra_driver *driver, const struct cw_claim_part *parts, size_t count,
		     struct cw_error *error)
{
	struct cw_claims *claims = driver->config.claims;
	struct grant grant = { claims, parts, count, cw_claims_has(claims, parts) };
	CW_AUTO_FREE struct cw_container_info *infos = calloc(count, sizeof(*infos));
	CW_AUTO_FREE struct cw_batch_item *items = calloc(count, sizeof(*items));
	struct cw_batch batch = { items, count, .steps.record = record, .context = &grant };
	struct cw_answer answer;

	if (!infos || !items)
		return cw_fail_oom(error);
	for (size_t i = 0; i < count; i++) {
		infos[i] = info_of(&grant, &parts[i]);
		/* A container that has CPUs may be running, so it stays even if some go offline. */
		items[i].action = grant.is_known ? CW_ACTION_RESUME : CW_ACTION_ADMIT;
		items[i].container = &infos[i];
	}
	/* Never -EAGAIN: each refusal makes an event, so retrying is left to kubelet. */
	if (cw_emit_batch(&driver->config.sink, &batch, &answer) < 0)
		return cw_fail(error, -ENOSPC, "%s", answer.refusal.error.message);
	return 0;
}

static int check_pod(const struct cw_dra_driver *driver, const struct cw_identity *identity,
		     const json_t *pod, struct cw_error *error)
{
	const char *namespaces = driver->config.exclusive_namespaces;

	if (namespaces && !cw_text_has_word(namespaces, identity->namespace))
		return cw_fail(error, -EPERM, "namespace %s is not among --exclusive-namespaces",
			       identity->namespace);
	if (cw_runtime_is_sandboxing(cw_json_text(pod, "spec", "runtimeClassName")))
		return cw_fail(error, -EPERM,
			       "its pod runs in a sandbox, which its runtime places");
	return 0;
}

static int prepare(void *context, const json_t *claim, struct cw_error *error)
{
	struct cw_dra_driver *driver = context;
	const char *why_unable = driver->config.why_unable(driver->config.context);
	struct cw_claim_part parts[CW_DRA_MAX_PARTS];
	struct cw_identity consumer;
	int r = cw_dra_claim_consumer(claim, &consumer, error);
	const json_t *pod;

	if (r < 0)
		return r;
	if (why_unable)
		return cw_fail(error, -EAGAIN, "cpuwarden cannot place it now: %s", why_unable);
	pod = cw_api_named_pod(driver->config.api, consumer.pod_uid, consumer.namespace,
			       consumer.pod);
	r = check_pod(driver, &consumer, pod, error);
	if (r == 0)
		r = cw_dra_claim_read(claim, pod, parts, error);
	if (r > 0 && (r = give_cpus(driver, parts, (size_t)r, error)) == 0)
		driver->config.on_prepared(driver->config.context);
	return r;
}

static bool is_prepared(void *context, const char *claim_uid)
{
	const struct cw_dra_driver *driver = context;

	cw_claims_foreach(entry, driver->config.claims)
		if (!entry->is_unprepared && strcmp(entry->part.claim_uid, claim_uid) == 0)
			return true;
	return false;
}

/*
 * A pod keeps all of its CPUs while any of its claims is prepared. Kubelet never unprepares a claim
 * that it has forgotten, so the deletion of the pod counts too.
 */
static bool has_ended(const struct cw_dra_driver *driver, const struct cw_identity *owner)
{
	const struct cw_dra_driver_config *config = &driver->config;
	bool has_claim = false;

	cw_claims_foreach(entry, config->claims)
		has_claim |= !entry->is_unprepared &&
			     strcmp(entry->part.owner.pod_uid, owner->pod_uid) == 0;
	if (has_claim &&
	    (!config->api || !cw_api_is_connected(config->api) ||
	     cw_api_named_pod(config->api, owner->pod_uid, owner->namespace, owner->pod)))
		return false;
	return !config->has_cgroup(config->context, owner->pod_uid);
}

/* An entry that moves into the place of a dropped one is seen at the next check. */
static void forget_ended_pods(struct cw_dra_driver *driver)
{
	struct cw_claims *claims = driver->config.claims;

	for (size_t i = 0; i < claims->count; i++) {
		const struct cw_identity owner = claims->each[i].part.owner;

		if (!has_ended(driver, &owner))
			continue;
		/* The pod tree has said so already, unless the pod never had a cgroup. */
		(void)cw_emit(
			&driver->config.sink,
			&(struct cw_request){ CW_REQUEST_POD_ENDED, .pod_uid = owner.pod_uid },
			NULL);
		cw_claims_drop(claims, owner.pod_uid, NULL);
	}
}

static void keep_record(struct cw_dra_driver *driver)
{
	struct cw_error error;
	int r;

	forget_ended_pods(driver);
	r = cw_claims_save(driver->config.claims, &error);
	if (!CW_TAKE(driver->is_failing, r < 0) && r < 0)
		cw_log_warning("%s; will keep trying", error.message);
}

/* The claim keeps its CPUs until its pod's cgroup is gone; they are not offered meanwhile. */
static void unprepare(void *context, const char *claim_uid)
{
	struct cw_dra_driver *driver = context;

	if (mark(driver->config.claims, claim_uid, NULL, true))
		keep_record(driver);
}

int cw_dra_driver_list_claimants(const struct cw_dra_driver *driver,
				 struct cw_container_info **list, size_t *count)
{
	const struct grant grant = { driver->config.claims, .is_known = true };

	*count = 0;
	*list = calloc(grant.claims->count + 1, sizeof(**list));
	if (!*list)
		return -ENOMEM;
	cw_claims_foreach(entry, grant.claims)
		if (!entry->is_unprepared && entry->part.kind != CW_CONTAINER_INIT)
			(*list)[(*count)++] = info_of(&grant, &entry->part);
	return 0;
}

/*
 * While the agent is briefly unable to place containers, the slices stay as they are, and pods that
 * are scheduled here wait.
 */
static void publish(struct cw_dra_driver *driver)
{
	const struct cw_dra_driver_config *config = &driver->config;
	json_auto_t *devices = NULL;

	if (config->is_paused(config->context))
		devices = json_array();
	else if (cw_dra_plugin_is_registered(driver->plugin) &&
		 !config->why_unable(config->context))
		devices = config->devices(config->context);
	cw_dra_slices_publish(driver->slices, devices);
}

static void follow_cpus(struct cw_dra_driver *driver)
{
	cw_claims_foreach(entry, driver->config.claims) {
		const struct cw_cpuset cpus =
			driver->config.cpus_of(driver->config.context, &entry->part);

		if (!entry->is_unprepared && !cw_cpuset_equal(&cpus, &entry->published) &&
		    cw_claim_statuses_refresh(driver->statuses, &entry->part.owner))
			entry->published = cpus;
	}
}

void cw_dra_driver_check(struct cw_dra_driver *driver)
{
	keep_record(driver);
	/*
	 * Leave one check after the last claim ends, so that kubelet gets the last answer first.
	 * Kubelet then deletes the driver's slices.
	 */
	if (!driver->slices && !driver->config.claims->count && CW_TAKE(driver->is_done, true))
		cw_dra_plugin_free(&driver->plugin);
	if (driver->plugin)
		cw_dra_plugin_keep_listening(driver->plugin);
	if (!driver->config.serves)
		return;
	publish(driver);
	follow_cpus(driver);
}

bool cw_dra_driver_is_registered(const struct cw_dra_driver *driver)
{
	return driver && driver->plugin && cw_dra_plugin_is_registered(driver->plugin);
}

struct cw_dra_driver *cw_dra_driver_new(const struct cw_dra_driver_config *config)
{
	CW_AUTO(cw_dra_driver_free) struct cw_dra_driver *driver = calloc(1, sizeof(*driver));
	const struct cw_dra_plugin_config plugin = {
		.api = config->api,
		.kubelet_directory = config->kubelet_directory,
		.prepare = config->serves ? prepare : NULL,
		.is_prepared = is_prepared,
		.unprepare = unprepare,
		.context = driver,
	};

	if (!driver)
		return NULL;
	driver->config = *config;
	if (config->api && (config->serves || config->claims->count) &&
	    !(driver->plugin = cw_dra_plugin_new(&plugin)))
		return NULL;
	if (!config->serves)
		return CW_TAKE_PTR(driver);
	driver->slices = cw_dra_slices_new(config->api);
	driver->statuses = cw_claim_statuses_new(config->api, config->cpus_of, config->context);
	return driver->slices && driver->statuses ? CW_TAKE_PTR(driver) : NULL;
}

void cw_dra_driver_free(struct cw_dra_driver **driver)
{
	if (!*driver)
		return;
	cw_dra_plugin_free(&(*driver)->plugin);
	cw_dra_slices_free(&(*driver)->slices);
	cw_claim_statuses_free(&(*driver)->statuses);
	cw_free(driver);
}
