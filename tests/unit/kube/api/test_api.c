#include "support/apiserver.h"

#include "base/json.h"

#define PODS "GET /api/v1/pods?"
#define POD(uid, version) "{'metadata':{'uid':'" uid "','resourceVersion':'" version "'}}"
#define MIRROR(uid, of)                                                                            \
	"{'metadata':{'uid':'" uid "','resourceVersion':'11',"                                     \
	"'annotations':{'kubernetes.io/config.mirror':'" of "'}}}"
#define EVENT(type, object) "{'type':'" type "','object':" object "}\n"

/* What the callbacks were told since the last look. */
static char heard[1024];

static void on_pod(CW_UNUSED void *context, const char *uid, const json_t *pod)
{
	size_t used = strlen(heard);

	(void)snprintf(heard + used, sizeof(heard) - used, "%c%s ", pod ? '+' : '-', uid);
}

static void on_node(CW_UNUSED void *context, const json_t *annotations)
{
	size_t used = strlen(heard);

	(void)snprintf(heard + used, sizeof(heard) - used, "pause=%s ",
		       cw_json_text(annotations, "pause"));
}

static void await_heard(struct apiserver *server, const char *expected)
{
	await_until(server->base, strlen(heard) >= strlen(expected));
	assert_string_equal(heard, expected);
	heard[0] = '\0';
}

static struct apiserver *connect_client(void **state)
{
	heard[0] = '\0';
	apiserver_connect(*state, (struct cw_api_config){ .pod_changed = on_pod,
							  .node_annotations_changed = on_node });
	return *state;
}

/* The mirrors of these tests have no names. */
static const json_t *find(const struct apiserver *server, const char *uid)
{
	return cw_api_named_pod(server->client, uid, "", "");
}

static void test_pods_are_listed_and_trimmed(void **state)
{
	struct apiserver *server = connect_client(state);

	assert_false(cw_api_is_connected(server->client));
	(void)apiserver_list(
		server, "pods",
		"{'metadata':{'uid':'a','name':'db','namespace':'prod','labels':{'k':'v'},"
		"  'annotations':{'nul':'\\u0000'},'managedFields':[]},"
		" 'spec':{'nodeName':'n1','resources':{'limits':{'cpu':'4'}},'runtimeClassName':'k'"
		","
		"  'initContainers':[{'name':'side','restartPolicy':'Always','image':'x'}],"
		"  'containers':[{'name':'main','resources':{'limits':{'cpu':'2'}},'env':[]}]},"
		" 'status':{'qosClass':'Guaranteed','phase':'Running','podIP':'x'}}");
	await_until(server->base, cw_api_is_connected(server->client));
	await_heard(server, "+a ");
	assert_json_is(find(server, "a"),
		       "{'metadata':{'uid':'a','name':'db','namespace':'prod','labels':{'k':'v'}},"
		       " 'spec':{'resources':{'limits':{'cpu':'4'}},'runtimeClassName':'k',"
		       "  'initContainers':[{'name':'side','restartPolicy':'Always'}],"
		       "  'containers':[{'name':'main','resources':{'limits':{'cpu':'2'}}}]}}");
}

static void test_a_watch_reports_differences_and_resumes(void **state)
{
	struct apiserver *server = connect_client(state);
	struct exchange *watch = apiserver_list(server, "pods", POD("a", "9"));

	assert_mentions(watch->line, "?fieldSelector=spec.nodeName%3Dn1&");
	assert_mentions(watch->line, "&allowWatchBookmarks=true&timeoutSeconds=");
	exchange_stream(watch, EVENT("MODIFIED", POD("a", "11"))
				       EVENT("ADDED", POD("b", "12")) "{'type':'DEL");
	await_heard(server, "+a +b ");
	exchange_stream(watch, "ETED','object':" POD("a", "13") "}\n");
	await_heard(server, "-a ");
	assert_null(find(server, "a"));

	exchange_stream(watch, EVENT("BOOKMARK", "{'metadata':{'resourceVersion':'99'}}"));
	exchange_end(watch);
	assert_mentions(apiserver_take(server, PODS)->line, "resourceVersion=99&watch=true");
	assert_true(cw_api_is_connected(server->client));
}

static void test_a_mirror_is_found_under_both_uids(void **state)
{
	struct apiserver *server = connect_client(state);
	struct exchange *watch = apiserver_list(server, "pods", MIRROR("old", "static"));

	assert_ptr_equal(find(server, "static"), find(server, "old"));
	exchange_stream(watch, EVENT("ADDED", MIRROR("new", "static")));
	exchange_stream(watch, EVENT("DELETED", MIRROR("old", "static")));
	exchange_stream(watch, EVENT("ADDED", MIRROR("claimant", "new")));
	await_heard(server, "+static +static +static +new ");
	assert_json_is(cw_json_at(find(server, "static"), "metadata", "uid"), "'new'");
	assert_json_is(cw_json_at(find(server, "new"), "metadata", "uid"), "'new'");

	exchange_stream(watch, EVENT("DELETED", MIRROR("new", "static")));
	await_heard(server, "-static ");
}

static void test_an_expired_watch_is_followed_by_a_list(void **state)
{
	struct apiserver *server = connect_client(state);
	struct exchange *watch = apiserver_list(server, "pods", POD("a", "8") "," POD("b", "9"));

	await_heard(server, "+a +b ");
	exchange_stream(watch, EVENT("ERROR", "{'code':410}"));
	watch = apiserver_list(server, "pods", POD("b", "9") "," POD("c", "10"));
	await_heard(server, "+c -a ");

	exchange_end(watch);
	exchange_reply(apiserver_take(server, PODS), 410, "{}");
	(void)apiserver_list(server, "pods", "");
	await_heard(server, "-b -c ");
}

static void test_garbage_and_endless_lines_are_followed_by_a_list(void **state)
{
	struct apiserver *server = connect_client(state);
	static char endless[9 << 20];

	memset(endless, ' ', sizeof(endless) - 1);
	exchange_stream(apiserver_list(server, "pods", ""), "garbage\n");
	exchange_stream(apiserver_list(server, "pods", ""), endless);
	(void)apiserver_list(server, "pods", "");
}

static void test_node_annotations(void **state)
{
	struct apiserver *server = connect_client(state);
	struct exchange *watch = apiserver_list(server, "nodes", POD("n", "9"));

	assert_mentions(watch->line, "?fieldSelector=metadata.name%3Dn1&");
	exchange_stream(watch, EVENT("MODIFIED", POD("n", "11")));
	exchange_stream(watch, EVENT("MODIFIED", "{'metadata':{'resourceVersion':'12',"
						 "'annotations':{'pause':'yes'}}}"));
	await_heard(server, "pause= pause=yes ");
}

static void test_the_token_is_read_for_each_request(void **state)
{
	struct apiserver *server = connect_client(state);
	struct exchange *list = apiserver_take(server, PODS);

	assert_string_equal(list->authorization, "Bearer first");
	scratch_write("token", "second");
	exchange_reply(list, 401, "{'message':'Unauthorized'}");
	assert_string_equal(apiserver_list(server, "pods", "")->authorization, "Bearer second");
}

static void test_a_hung_server_is_given_up(void **state)
{
	struct apiserver *server = *state;

	apiserver_connect(server, (struct cw_api_config){ .patience_ns = 300 * CW_MILLISECOND });
	(void)apiserver_take(server, PODS);
	(void)apiserver_list(server, "pods", POD("a", "9"));
	await_until(server->base, cw_api_is_connected(server->client));
	await_until(server->base, !cw_api_is_connected(server->client));
	assert_non_null(find(server, "a"));
	assert_mentions(apiserver_take(server, PODS)->line, "watch=true");
}

static void test_a_wrong_certificate_never_sees_the_token(void **state)
{
	static const struct {
		const char *host, *subject;
		enum apiserver_trust trust;
	} rows[] = {
		{ "127.0.0.1", "IP:127.0.0.1", TRUST_NONE },
		{ "127.0.0.1", "IP:127.0.0.2", TRUST_INTERMEDIATE },
		{ "localhost", "DNS:other.invalid,IP:127.0.0.1", TRUST_ROOT },
	};
	struct apiserver *server = *state;

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		cw_api_free(&server->client);
		server->handshakes_failed = 0;
		apiserver_certify(server, rows[i].subject, rows[i].trust);
		apiserver_connect(server, (struct cw_api_config){ .host = rows[i].host });
		await_until(server->base, server->handshakes_failed >= 2 || server->exchange_count);
		assert_int_equal(server->exchange_count, 0);
	}
	apiserver_certify(server, "DNS:localhost", TRUST_ROOT);
	(void)apiserver_list(server, "pods", "");
}

static void test_an_intermediate_authority_is_enough(void **state)
{
	struct apiserver *server = *state;

	cw_api_free(&server->client);
	apiserver_certify(server, "IP:127.0.0.1", TRUST_INTERMEDIATE);
	apiserver_connect(server, (struct cw_api_config){ 0 });
	await_until(server->base, server->handshakes_failed || server->exchange_count);
	assert_int_equal(server->handshakes_failed, 0);
}

static void test_unusable_settings_are_explained(void **state)
{
	struct apiserver *server = *state;
	struct cw_api_config config = { "127.0.0.1", server->port, ".", .node_name = "a&b" };
	struct cw_error error;

	assert_int_equal(cw_api_new(server->base, &config, &server->client, &error), -EINVAL);
	assert_mentions(error.message, "a&b");
	config.node_name = "n1";
	assert_int_equal(unlink("token"), 0);
	assert_int_equal(cw_api_new(server->base, &config, &server->client, &error), -ENOENT);
	assert_mentions(error.message, "./token");
	scratch_write("ca.crt", "garbage");
	assert_int_equal(cw_api_new(server->base, &config, &server->client, &error), -EINVAL);
	assert_mentions(error.message, "./ca.crt");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		apiserver_test(test_pods_are_listed_and_trimmed),
		apiserver_test(test_a_watch_reports_differences_and_resumes),
		apiserver_test(test_a_mirror_is_found_under_both_uids),
		apiserver_test(test_an_expired_watch_is_followed_by_a_list),
		apiserver_test(test_garbage_and_endless_lines_are_followed_by_a_list),
		apiserver_test(test_node_annotations),
		apiserver_test(test_the_token_is_read_for_each_request),
		apiserver_test(test_a_hung_server_is_given_up),
		apiserver_test(test_a_wrong_certificate_never_sees_the_token),
		apiserver_test(test_an_intermediate_authority_is_enough),
		apiserver_test(test_unusable_settings_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
