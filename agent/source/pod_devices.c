/*
 * A listing has no UIDs, so a listing that was requested before a pod arrived may describe an
 * earlier pod of the same name. A pod that arrives during a call therefore waits for the next call.
 */
#include "source/pod_devices.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/log.h"

/* Half of what NRI allows for an answer. */
#define PATIENCE_NS CW_SECOND
/* An overdue call stays open for this long. Nobody waits meanwhile, since kubelet is hanging. */
#define OVERDUE_NS (5 * CW_SECOND)

struct cw_pod_devices {
	struct cw_pod_devices_config config;
	struct cw_pod_resources kubelet;
	struct event *deadline; /* of the pod that has waited longest, or of the overdue call */

	json_t *by_uid;
	json_t *listing; /* kubelet's last */

	/* Each maps the UIDs of waiting pods to their keys in a listing. */
	json_t *asked;  /* for the call under way */
	json_t *queued; /* for the next */
	uint64_t queued_since_ns;

	bool is_overdue;
	bool is_giving_up; /* stops callers from asking again while they are told of a failure */
	bool outage_logged;
};

static json_t *key_of(const struct cw_identity *pod)
{
	return json_sprintf("%s/%s", pod->namespace, pod->pod);
}

static int remember(struct cw_pod_devices *devices, const char *pod_uid, const json_t *key)
{
	json_t *listed = json_object_get(devices->listing, json_string_value(key));

	return json_object_set(devices->by_uid, pod_uid, listed ?: json_null());
}

static void log_outage(struct cw_pod_devices *devices, const struct cw_error *failure)
{
	if (!CW_TAKE(devices->outage_logged, true))
		cw_log_warning("cannot ask %s/" CW_POD_RESOURCES_SOCKET
			       ": %s; CPUs are chosen without regard to devices meanwhile",
			       devices->config.kubelet_directory, failure->message);
}

static bool start_call(struct cw_pod_devices *devices, uint64_t waiting_since_ns)
{
	uint64_t waited_ns = MIN(cw_now() - waiting_since_ns, PATIENCE_NS);
	struct cw_error error;
	int r = cw_pod_resources_list(&devices->kubelet, event_get_base(devices->deadline), &error);

	if (r == 0)
		(void)event_add(devices->deadline, CW_TIMEVAL(PATIENCE_NS - waited_ns));
	else if (r != -ENOENT)
		log_outage(devices, &error);
	return r == 0;
}

static void give_up(struct cw_pod_devices *devices)
{
	(void)json_object_clear(devices->asked);
	(void)json_object_clear(devices->queued);
	devices->is_giving_up = true;
	devices->config.answered(devices->config.context);
	devices->is_giving_up = false;
}

/* Returns false if some waiting pod cannot be given kubelet's answer. */
static bool take_listing(struct cw_pod_devices *devices, json_t *listing)
{
	const char *pod_uid;
	const json_t *key;

	devices->outage_logged = false;
	json_decref(CW_TAKE(devices->listing, json_incref(listing)));
	json_object_foreach(devices->asked, pod_uid, key)
		if (remember(devices, pod_uid, key) < 0)
			return false;
	(void)json_object_clear(devices->asked);
	devices->asked = CW_TAKE(devices->queued, devices->asked);
	return !json_object_size(devices->asked) || start_call(devices, devices->queued_since_ns);
}

static void on_listed(void *context, json_t *listing, const struct cw_error *failure)
{
	struct cw_pod_devices *devices = context;

	(void)event_del(devices->deadline);
	devices->is_overdue = false;
	if (!listing)
		log_outage(devices, failure);
	if (listing && take_listing(devices, listing))
		devices->config.answered(devices->config.context);
	else
		give_up(devices);
}

static CW_CALLBACK(on_deadline, context)
{
	struct cw_pod_devices *devices = context;

	devices->is_overdue = !devices->is_overdue;
	if (!devices->is_overdue) {
		cw_grpc_call_cancel(&devices->kubelet.call);
		return;
	}
	(void)event_add(devices->deadline, CW_TIMEVAL(OVERDUE_NS));
	log_outage(devices, &(struct cw_error){ "it does not answer" });
	give_up(devices);
}

bool cw_pod_devices_survey(struct cw_pod_devices *devices)
{
	return !devices->kubelet.call && start_call(devices, cw_now());
}

bool cw_pod_devices_ask(struct cw_pod_devices *devices, const struct cw_identity *pod)
{
	json_t *waiting = devices->kubelet.call ? devices->queued : devices->asked;

	if (devices->is_overdue || devices->is_giving_up ||
	    cw_pod_devices_of(devices, pod->pod_uid))
		return false;
	if (json_object_get(devices->asked, pod->pod_uid))
		return true;
	if (!json_object_size(devices->queued))
		devices->queued_since_ns = cw_now();
	if (!devices->kubelet.call && !start_call(devices, cw_now()))
		return false;
	return json_object_set_new(waiting, pod->pod_uid, key_of(pod)) == 0;
}

void cw_pod_devices_adopt(struct cw_pod_devices *devices, const struct cw_identity *pod)
{
	json_auto_t *key = key_of(pod);

	if (key && devices->listing && !cw_pod_devices_of(devices, pod->pod_uid))
		(void)remember(devices, pod->pod_uid, key);
}

const json_t *cw_pod_devices_of(const struct cw_pod_devices *devices, const char *pod_uid)
{
	return json_object_get(devices->by_uid, pod_uid);
}

void cw_pod_devices_forget(struct cw_pod_devices *devices, const char *pod_uid)
{
	(void)json_object_del(devices->by_uid, pod_uid);
	(void)json_object_del(devices->asked, pod_uid);
	(void)json_object_del(devices->queued, pod_uid);
}

struct cw_pod_devices *cw_pod_devices_new(struct event_base *base,
					  const struct cw_pod_devices_config *config)
{
	CW_AUTO(cw_pod_devices_free) struct cw_pod_devices *devices = malloc(sizeof(*devices));

	if (!devices)
		return NULL;
	*devices = (struct cw_pod_devices){
		.config = *config,
		.kubelet = { config->kubelet_directory, on_listed, .context = devices },
		.deadline = evtimer_new(base, on_deadline, devices),
		.by_uid = json_object(),
		.asked = json_object(),
		.queued = json_object(),
	};
	if (!devices->deadline || !devices->by_uid || !devices->asked || !devices->queued)
		return NULL;
	return CW_TAKE_PTR(devices);
}

void cw_pod_devices_free(struct cw_pod_devices **devices)
{
	if (!*devices)
		return;
	cw_grpc_call_cancel(&(*devices)->kubelet.call);
	cw_event_free(&(*devices)->deadline);
	json_decref((*devices)->by_uid);
	json_decref((*devices)->listing);
	json_decref((*devices)->asked);
	json_decref((*devices)->queued);
	cw_free(devices);
}
