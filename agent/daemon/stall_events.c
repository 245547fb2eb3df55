/*
 * Finding a cure means auditing the machine, which can read thousands of files. A worker thread
 * therefore does it.
 */
#include "daemon/stall_events.h"

#include "base/host.h"
#include "base/json.h"
#include "daemon/status.h"
#include "enforce/worker.h"
#include "report/diagnosis.h"

/* The alert CpuwardenStalled has the first limit. Waits that long for a disk are normal. */
#define LONG_WAIT_NS (20 * CW_MILLISECOND)
#define LONG_BLOCK_NS (200 * CW_MILLISECOND)
/* For this long after an Event, a container gets another only for a stall that is twice as long. */
#define QUIET_NS (600 * CW_SECOND)
/* The least time between two rounds of audits. */
#define ROUND_INTERVAL_NS (10 * CW_SECOND)

/* One job of the worker. While the worker runs, no other thread touches this JSON. */
struct round {
	struct cw_job job;
	struct cw_stall_events *events;
	json_t *stalls, *status;
};

struct cw_stall_events {
	struct cw_daemon *daemon;
	struct cw_api *api;
	struct cw_scheduler_features scheduler;
	json_t *told; /* by container: the time and the length of the last stall that was noted */
	json_t *pending; /* by container */
	struct cw_rate rate;
	struct cw_worker *worker; /* NULL until the first round */
	struct round round;       /* `stalls` is NULL unless one is under way */
};

static uint64_t number_at(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(cw_json_at(object, key));
}

static json_t *describe(const struct cw_stall *stall, const struct cw_identity *victim)
{
	struct cw_error author = cw_stall_author(stall), text;

	cw_error_format(&text, "container %s: stalled for %.1f ms by %s%s%.300s.", victim->name,
			(double)stall->length_ns / CW_MILLISECOND, cw_loss_kinds[stall->loss].words,
			*author.message ? ": " : "", author.message);
	return cw_json_from_text(text.message);
}

void cw_stall_events_add(struct cw_stall_events *events, const struct cw_stall *stall,
			 const struct cw_identity *victim, const struct cw_cpuset *cpus)
{
	const char *name = CW_FULL_NAME(victim);
	json_auto_t *answer = NULL;

	if (stall->loss == CW_LOSS_COUNT ||
	    stall->length_ns < (cw_loss_blocks(stall->loss) ? LONG_BLOCK_NS : LONG_WAIT_NS) ||
	    stall->length_ns < 2 * number_at(json_object_get(events->told, name), "length") ||
	    !cw_api_named_pod(events->api, victim->pod_uid, victim->namespace, victim->pod))
		return;
	answer = cw_stall_as_answer(stall, victim, cpus);
	(void)json_object_set_new(events->told, name,
				  json_pack("{sI sI}", "time", (json_int_t)cw_now(), "length",
					    (json_int_t)stall->length_ns));
	(void)json_object_set_new(
		events->pending, name,
		json_pack("{ss ss so so}", "pod_uid", victim->pod_uid, "container", victim->name,
			  "text", describe(stall, victim), "answer", json_deep_copy(answer)));
}

static struct round *round_of(struct cw_job *job)
{
	return cw_container_of(job, struct round, job);
}

static void find_cures(struct cw_job *job)
{
	const struct round *round = round_of(job);
	const char *name;
	json_t *each;

	json_object_foreach(round->stalls, name, each) {
		json_t *answer = cw_json_at(each, "answer");

		cw_diagnose(answer, &(struct cw_audit){ cw_host_root(), cw_diagnosis_cpus(answer),
							round->status, round->events->scheduler });
	}
}

static void end_round(struct cw_job *job)
{
	json_decref(CW_TAKE_PTR(round_of(job)->stalls));
	json_decref(CW_TAKE_PTR(round_of(job)->status));
}

static void post_events(struct cw_job *job)
{
	const struct round *round = round_of(job);
	const char *name;
	json_t *each;

	json_object_foreach(round->stalls, name, each) {
		const json_t *loss = json_array_get(cw_json_at(each, "answer", "losses"), 0);
		struct cw_error text;

		cw_error_format(&text, "%s %s", cw_json_text(each, "text"),
				cw_json_text(loss, "cure"));
		cw_api_post_event(round->events->api,
				  &(struct cw_api_event){ cw_json_text(each, "pod_uid"),
							  cw_json_text(each, "container"),
							  "Stalled", .message = text.message });
	}
	end_round(job);
}

static void forget_old(json_t *told)
{
	const char *name;
	json_t *each;
	void *next;

	json_object_foreach_safe(told, next, name, each)
		if (cw_now() - number_at(each, "time") >= QUIET_NS)
			(void)json_object_del(told, name);
}

void cw_stall_events_flush(struct cw_stall_events *events)
{
	json_auto_t *status = NULL;

	forget_old(events->told);
	if (!json_object_size(events->pending) || events->round.stalls ||
	    !cw_rate_allows(&events->rate, cw_now(), ROUND_INTERVAL_NS, 1))
		return;
	if (!events->worker &&
	    cw_worker_new(events->daemon->base, &events->worker, &(struct cw_error){ "" }) < 0)
		return;
	status = cw_daemon_status(events->daemon);
	events->round = (struct round){ { find_cures, post_events, end_round },
					events,
					json_copy(events->pending),
					json_deep_copy(status) };
	if (!events->round.stalls || !events->round.status) {
		end_round(&events->round.job);
		return;
	}
	(void)json_object_clear(events->pending);
	cw_worker_post(events->worker, &events->round.job);
}

struct cw_stall_events *cw_stall_events_new(struct cw_daemon *daemon, struct cw_api *api)
{
	CW_AUTO(cw_stall_events_free) struct cw_stall_events *events = malloc(sizeof(*events));

	if (!events)
		return NULL;
	/* The probe needs megabytes, so it runs here: unlike a worker's heap, ours is trimmed. */
	*events = (struct cw_stall_events){ daemon, api, cw_kernel_scheduler_features(),
					    .told = json_object(), .pending = json_object() };
	return events->told && events->pending ? CW_TAKE_PTR(events) : NULL;
}

void cw_stall_events_free(struct cw_stall_events **events)
{
	if (!*events)
		return;
	cw_worker_free(&(*events)->worker);
	json_decref((*events)->told);
	json_decref((*events)->pending);
	cw_free(events);
}
