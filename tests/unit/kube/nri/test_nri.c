#include "support/nri_runtime.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#include "kube/nri/nri.h"
#include "support/await.h"

#define SOCKET "nri.sock"

static struct runtime runtime;
static struct cw_nri *nri;

/* What the handlers were told since the last look, and how they answer. */
static char heard[4096];
static void (*answer)(struct cw_nri_reply *reply);
static bool postpones;

#define HEAR(...) (void)snprintf(heard + strlen(heard), sizeof(heard) - strlen(heard), __VA_ARGS__)

static void assert_heard(const char *expected)
{
	assert_string_equal(heard, expected);
	heard[0] = '\0';
}

static void hear(const char *event, const struct cw_nri_container *container,
		 struct cw_nri_reply *reply)
{
	HEAR("%s %s of %s;", event, container->id, container->pod->uid);
	if (reply && answer)
		answer(reply);
	if (postpones)
		cw_nri_postpone(nri);
}

static void on_synchronize(CW_UNUSED void *context, const struct cw_nri_container *containers,
			   size_t count)
{
	HEAR("%zu containers;", count);
	for (size_t i = 0; i < count; i++)
		hear("found", &containers[i], NULL);
}

static void on_run_pod(CW_UNUSED void *context, const struct cw_nri_pod *pod)
{
	HEAR("run %s %s %s/%s tier=%s;", pod->id, pod->uid, pod->namespace, pod->name,
	     cw_nri_pod_label(pod, "tier"));
	assert_null(cw_nri_pod_label(pod, "other"));
}

static void on_create(CW_UNUSED void *context, const struct cw_nri_container *container,
		      struct cw_nri_reply *reply)
{
	const struct cw_nri_resources *cpu = &container->resources;
	const struct cw_nri_device *device = container->devices;

	assert_int_equal(container->device_count, 1);
	assert_int_equal(container->state, CW_NRI_STATE_RUNNING);
	HEAR("%s %s %" PRIu64 " %" PRId64 "/%" PRIu64 " %s %c %" PRId64 ":%" PRId64 ";",
	     container->name, container->cgroups_path, cpu->shares, cpu->quota, cpu->period,
	     device->path, device->type, device->major, device->minor);
	hear("create", container, reply);
}

static void on_start(CW_UNUSED void *context, const struct cw_nri_container *container,
		     struct cw_nri_reply *reply)
{
	hear("start", container, reply);
}

static void on_update(CW_UNUSED void *context, const struct cw_nri_container *container,
		      const struct cw_nri_resources *wanted, struct cw_nri_reply *reply)
{
	HEAR("%" PRIu64 " to %" PRIu64 ";", container->resources.shares, wanted->shares);
	hear("update", container, reply);
}

static struct pb pod(int field)
{
	return PB_IN(field, pb_text(1, "sandbox"), pb_text(2, "db"), pb_text(3, "uid"),
		     pb_text(4, "prod"), PB_IN(5, pb_text(1, "tier"), pb_text(2, "gold")),
		     PB_IN(6, pb_text(1, "other"), pb_text(2, "an annotation")),
		     PB_IN(8, pb_text(3, "/parent"), pb_text(4, "/parent/pause")));
}

static struct pb container(int field, const char *id)
{
	struct pb device =
		PB_IN(2, pb_text(1, "/dev/x"), pb_text(2, "c"), pb_number(3, 195), pb_number(4, 7));
	struct pb cpu = PB_IN(2, PB_IN(1, pb_number(1, 2048)), PB_IN(2, pb_number(1, -1)),
			      PB_IN(3, pb_number(1, 100000)), pb_text(6, "0-7"), pb_text(7, "0"));
	struct pb os = PB_IN(11, device, pb_nested(3, cpu), pb_text(5, "/parent/c"));

	return PB_IN(field, pb_text(1, id), pb_text(2, "sandbox"), pb_text(3, "main"),
		     pb_number(4, 3), pb_text(8, "PATH=/bin"), os);
}

static struct pb success(struct pb payload)
{
	return PB(pb_nested(1, PB_EMPTY), payload.size ? pb_nested(2, payload) : PB_EMPTY);
}

static void assert_answers(const char *method, struct pb request, struct pb payload)
{
	assert_pb_equal(runtime_call(&runtime, method, request), success(payload));
}

/* The runtime may call Configure before it answers the registration. */
static void configure(void)
{
	runtime_accept(&runtime);
	assert_answers("Configure", PB(pb_text(2, "stand-in"), pb_text(3, "1.0")),
		       pb_number(2, 0xa9)); /* events 1, 4, 6 and 8 */
	runtime_send(&runtime, mux_frame(2, ttrpc_header(0, 1, 2)));
	assert_false(cw_nri_is_connected(nri));
}

static void connect_plugin(void)
{
	configure();
	assert_answers("Synchronize", PB_EMPTY, PB_EMPTY);
	assert_heard("0 containers;");
	assert_true(cw_nri_is_connected(nri));
}

static int set_up(void **state)
{
	static const struct cw_nri_handlers handlers = { on_synchronize, on_run_pod, on_create,
							 on_start, on_update };
	struct cw_error error;

	runtime = (struct runtime){ .base = event_base_new(), .listener = -1, .plugin = -1 };
	heard[0] = '\0';
	answer = NULL;
	postpones = false;
	assert_int_equal(scratch_enter(state), 0);
	runtime_listen(&runtime, SOCKET);
	return cw_nri_new(runtime.base, SOCKET, &handlers, NULL, &nri, &error);
}

static int tear_down(void **state)
{
	cw_nri_free(&nri);
	runtime_clear(&runtime);
	event_base_free(runtime.base);
	return scratch_leave(state);
}

static void place(struct cw_nri_reply *reply)
{
	cw_nri_reply_set_cpus(reply, &(struct cw_cpuset){ { 0xc } });
}

static struct pb update_of(const char *id)
{
	return PB_IN(1, pb_text(1, id), PB_IN(2, PB_IN(1, PB_IN(2, pb_text(6, "2-3")))));
}

static void test_a_response_carries_cpus_if_it_can(CW_UNUSED void **state)
{
	struct pb request = PB(pod(1), container(2, "c"));
	struct pb wanted = PB_IN(3, PB_IN(2, PB_IN(1, pb_number(1, 4096))));
	struct pb adjustment = PB_IN(1, PB_IN(6, PB_IN(2, PB_IN(2, pb_text(6, "2-3")))));

	connect_plugin();
	answer = place;
	assert_answers("CreateContainer", request, adjustment);
	assert_heard("main /parent/c 2048 -1/100000 /dev/x c 195:7;create c of uid;");
	assert_answers("StartContainer", request, PB_EMPTY);
	assert_answers("UpdateContainer", PB(request, wanted), update_of("c"));
	assert_heard("start c of uid;2048 to 4096;update c of uid;");

	answer = NULL;
	assert_answers("CreateContainer", request, PB_EMPTY);
	assert_answers("UpdateContainer", PB(request, wanted), PB_EMPTY);
}

static void test_both_event_styles(CW_UNUSED void **state)
{
	static const struct {
		const char *method;
		int event;
		const char *heard;
	} rows[] = {
		{ "RunPodSandbox", 1, "run sandbox uid prod/db tier=gold;" },
		{ "StartContainer", 6, "start c of uid;" },
	};

	connect_plugin();
	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		assert_answers(rows[i].method, PB(pod(1), container(2, "c")), PB_EMPTY);
		assert_heard(rows[i].heard);
		assert_answers("StateChange",
			       PB(pb_number(1, rows[i].event), pod(2), container(3, "c")),
			       PB_EMPTY);
		assert_heard(rows[i].heard);
	}
	assert_answers("StateChange", PB(pb_number(1, 99), pod(2)), PB_EMPTY);
	assert_answers("StartContainer", PB_EMPTY, PB_EMPTY);
	assert_heard("start  of ;");
}

static void test_a_split_synchronize_is_heard_once(CW_UNUSED void **state)
{
	configure();
	assert_answers("Synchronize", PB(container(2, "early"), pb_number(3, 1)), pb_number(2, 1));
	assert_heard("");
	assert_answers("Synchronize", PB(pod(1), container(2, "late")), PB_EMPTY);
	assert_heard("2 containers;found early of uid;found late of uid;");
}

/* Sends a call that the handler postpones, and checks that nothing has been answered. */
static void send_postponed(const char *method, struct pb request, const char *expected)
{
	postpones = true;
	runtime_send(&runtime, mux_frame(1, runtime_request(&runtime, method, request)));
	await_until(runtime.base, *heard);
	assert_heard(expected);
	assert_int_not_equal(event_base_loop(runtime.base, EVLOOP_NONBLOCK), -1);
	assert_int_equal(poll(&(struct pollfd){ .fd = runtime.plugin, .events = POLLIN }, 1, 0), 0);
	postpones = false;
}

static void test_a_postponed_call_comes_again_before_any_other(CW_UNUSED void **state)
{
	struct pb next;

	connect_plugin();
	answer = place;
	send_postponed("UpdateContainer", PB(pod(1), container(2, "c")),
		       "2048 to 0;update c of uid;");
	/* Encoded on a copy, so that the first call stays the one whose response is expected. */
	next = runtime_request(&(struct runtime){ .stream = runtime.stream }, "StartContainer",
			       PB(pod(1), container(2, "d")));
	runtime_send(&runtime, mux_frame(1, next));
	assert_int_not_equal(event_base_loop(runtime.base, EVLOOP_NONBLOCK), -1);
	assert_heard("");

	cw_nri_resume(nri);
	assert_heard("2048 to 0;update c of uid;start d of uid;");
	assert_pb_equal(runtime_response(&runtime), success(update_of("c")));
}

static void test_a_postponed_synchronize_has_each_piece_once(CW_UNUSED void **state)
{
	const char *all = "2 containers;found early of uid;found late of uid;";

	configure();
	assert_answers("Synchronize", PB(container(2, "early"), pb_number(3, 1)), pb_number(2, 1));
	send_postponed("Synchronize", PB(pod(1), container(2, "late")), all);
	assert_false(cw_nri_is_connected(nri));
	cw_nri_resume(nri);
	assert_heard(all);
	assert_pb_equal(runtime_response(&runtime), success(PB_EMPTY));
	assert_true(cw_nri_is_connected(nri));
}

static void test_a_postponed_call_ends_with_its_connection(CW_UNUSED void **state)
{
	connect_plugin();
	send_postponed("StartContainer", PB(pod(1), container(2, "c")), "start c of uid;");
	cw_close(&runtime.plugin);
	connect_plugin();
	cw_nri_resume(nri);
	assert_heard("");
}

static void test_a_long_reply_is_split_as_the_runtime_needs(CW_UNUSED void **state)
{
	char id[5000] = "";

	memset(id, 'c', sizeof(id) - 1);
	connect_plugin();
	answer = place;
	assert_answers("UpdateContainer", PB(pod(1), container(2, id)), update_of(id));
}

static void test_a_message_may_span_frames(CW_UNUSED void **state)
{
	struct pb message;

	connect_plugin();
	message = runtime_request(&runtime, "StartContainer", PB(pod(1), container(2, "c")));
	for (size_t i = 0; i < message.size; i++) {
		struct pb frame = mux_frame(1, pb_bytes(message.data + i, 1));
		size_t cut = 1 + i % (frame.size - 1);

		/* The frames arrive in two reads each, too. */
		runtime_send(&runtime, pb_bytes(frame.data, cut));
		assert_int_not_equal(event_base_loop(runtime.base, EVLOOP_NONBLOCK), -1);
		runtime_send(&runtime, pb_bytes(frame.data + cut, frame.size - cut));
	}
	assert_pb_equal(runtime_response(&runtime), success(PB_EMPTY));
	assert_heard("start c of uid;");
}

static void refuse(struct cw_nri_reply *reply)
{
	place(reply);
	cw_nri_reply_refuse(reply, "no room for %s", "\xff");
}

static void test_refusals_and_unknown_methods_keep_the_connection(CW_UNUSED void **state)
{
	struct pb request = PB(pod(1), container(2, "c"));
	struct pb refusal = PB_IN(1, pb_number(1, 2), pb_text(2, "no room for \\xff"));

	connect_plugin();
	answer = refuse;
	assert_pb_equal(runtime_call(&runtime, "CreateContainer", request), refusal);
	assert_pb_equal(runtime_call(&runtime, "StartContainer", request), refusal);
	assert_pb_equal(runtime_call(&runtime, "UpdateContainer", request), refusal);
	assert_pb_equal(runtime_call(&runtime, "UpdatePodSandbox", request),
			PB_IN(1, pb_number(1, 12), pb_text(2, "no such method")));
	assert_answers("RunPodSandbox", pod(1), PB_EMPTY);
}

static void test_bad_input_costs_only_the_connection(CW_UNUSED void **state)
{
	struct pb garbage = pb_bytes("\xff\xff\xff", 3);
	struct pb refusal = PB_IN(1, pb_number(1, 2), pb_text(2, "bad index"));
	struct pb rows[] = {
		mux_header(3, 0),
		mux_header(1, 5 << 20),
		mux_frame(1, ttrpc_header((4 << 20) + 1, 3, 1)),
		mux_frame(1, ttrpc_header(0, 3, 2)),
		mux_frame(1, PB(ttrpc_header(garbage.size, 3, 1), garbage)),
		mux_frame(1, runtime_request(&runtime, "CreateContainer", garbage)),
		mux_frame(2, PB(ttrpc_header(refusal.size, 1, 2), refusal)),
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		connect_plugin();
		runtime_send(&runtime, rows[i]);
		runtime_expect_hang_up(&runtime);
		assert_false(cw_nri_is_connected(nri));
	}
}

static void test_a_synchronize_is_bounded(CW_UNUSED void **state)
{
	struct pb half = pb_nested(1, PB_EMPTY);

	for (int pods = 1; pods < 16384; pods *= 2)
		half = PB(half, half);
	half = PB(half, pb_number(3, 1));
	configure();
	assert_answers("Synchronize", half, pb_number(2, 1));
	assert_answers("Synchronize", half, pb_number(2, 1));
	runtime_send(&runtime, mux_frame(1, runtime_request(&runtime, "Synchronize", pod(1))));
	runtime_expect_hang_up(&runtime);
	assert_heard("");
	connect_plugin();
}

static void test_reconnection_starts_afresh(CW_UNUSED void **state)
{
	uint64_t away_until;

	configure();
	assert_answers("Synchronize", PB(pod(1), pb_number(3, 1)), pb_number(2, 1));
	runtime_send(&runtime, mux_frame(1, ttrpc_header(100, 9, 1)));
	cw_close(&runtime.plugin);
	connect_plugin();

	runtime_clear(&runtime);
	assert_int_equal(unlink(SOCKET), 0);
	await_until(runtime.base, !cw_nri_is_connected(nri));
	away_until = cw_now() + 100 * CW_MILLISECOND;
	await_until(runtime.base, cw_now() > away_until);
	runtime_listen(&runtime, SOCKET);
	connect_plugin();
}

#define nri_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		nri_test(test_a_response_carries_cpus_if_it_can),
		nri_test(test_both_event_styles),
		nri_test(test_a_split_synchronize_is_heard_once),
		nri_test(test_a_postponed_call_comes_again_before_any_other),
		nri_test(test_a_postponed_synchronize_has_each_piece_once),
		nri_test(test_a_postponed_call_ends_with_its_connection),
		nri_test(test_a_long_reply_is_split_as_the_runtime_needs),
		nri_test(test_a_message_may_span_frames),
		nri_test(test_refusals_and_unknown_methods_keep_the_connection),
		nri_test(test_bad_input_costs_only_the_connection),
		nri_test(test_a_synchronize_is_bounded),
		nri_test(test_reconnection_starts_afresh),
	};

	(void)signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
