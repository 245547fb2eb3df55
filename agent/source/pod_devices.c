#include "source/pod_devices.h"

#include "base/clock.h"
#include "base/log.h"
#include "kube/pod_resources.h"

/* So that a kubelet that hangs does not hold up every container. */
#define QUIET_NS (5 * CW_SECOND)

static bool refresh(struct cw_pod_devices *devices)
{
	json_t *listing = NULL;
	struct cw_error error;
	int r;

	if (cw_now() < devices->quiet_until_ns)
		return false;
	r = cw_pod_resources_list(devices->kubelet_directory, &listing, &error);
	if (r == -ENOENT)
		return false;
	if (!CW_TAKE(devices->outage_logged, r < 0) && r < 0)
		cw_log_warning("%s; CPUs are chosen without regard to devices meanwhile",
			       error.message);
	if (r < 0)
		devices->quiet_until_ns = cw_now() + QUIET_NS;
	else
		json_decref(CW_TAKE(devices->listing, listing));
	return r == 0;
}

const json_t *cw_pod_devices_of(struct cw_pod_devices *devices, const struct cw_identity *pod,
				bool is_old)
{
	json_t *known = json_object_get(devices->by_uid, pod->pod_uid);
	char key[2 * CW_NAME_SIZE];

	/* A listing has no UIDs, so an older one may speak of an earlier pod of that name. */
	if (known || !((is_old && devices->listing) || refresh(devices)))
		return known;
	snprintf(key, sizeof(key), "%s/%s", pod->namespace, pod->pod);
	known = json_object_get(devices->listing, key);
	devices->by_uid = devices->by_uid ?: json_object();
	(void)json_object_set(devices->by_uid, pod->pod_uid, known ?: json_null());
	return known;
}

void cw_pod_devices_forget(struct cw_pod_devices *devices, const char *pod_uid)
{
	(void)json_object_del(devices->by_uid, pod_uid);
}

void cw_pod_devices_clear(struct cw_pod_devices *devices)
{
	json_decref(CW_TAKE_PTR(devices->by_uid));
	json_decref(CW_TAKE_PTR(devices->listing));
}
