#include "kube/dra/plugin.h"

#include <limits.h>
#include <string.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/index.h"
#include "base/json.h"
#include "base/log.h"
#include "base/retry.h"
#include "kube/api/request.h"
#include "kube/api/text.h"
#include "kube/dra/names.h"
#include "kube/grpc/server.h"
#include "kubelet.pb-c.h"

#define REGISTRATION "/pluginregistration.Registration/"
#define DRA_PLUGIN "/k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin/"
#define HEALTH_STREAM "/v1alpha1.DRAResourceHealth/NodeWatchResources"
/* Kubelet times a call out after 45 s, and retries a failed call only after about a minute. */
#define DEFAULT_PATIENCE_NS (30 * CW_SECOND)
#define PREPARE_BACKOFF CW_BACKOFF(200 * CW_MILLISECOND, 200 * CW_MILLISECOND)
#define LISTEN_BACKOFF CW_BACKOFF(CW_SECOND, CW_SECOND)

struct outcome {
	Kubelet__ClaimOutcome entry;
	Kubelet__Outcome value;
	char error[sizeof(struct cw_error)];
};

/* A request for some claims, which are dealt with in turn. */
struct call {
	TAILQ_ENTRY(call) link;
	struct cw_dra_plugin *plugin;
	struct cw_grpc_caller caller;
	Kubelet__ClaimsRequest *request;
	struct outcome *outcomes;
	size_t done;
	uint64_t deadline_ns;

	struct cw_retry next;
	struct cw_api_request *fetch;
	json_t *claim; /* the claim being prepared, once it is fetched */
};

struct cw_dra_plugin {
	struct cw_dra_plugin_config config;
	char directory[PATH_MAX + 32];
	struct cw_grpc_server *server;
	TAILQ_HEAD(, call) calls;
	size_t call_count;
	bool is_registered;
	struct cw_retry listening;
};

static void call_free(struct call **pointer)
{
	struct call *call = *pointer;

	if (!call)
		return;
	TAILQ_REMOVE(&call->plugin->calls, call, link);
	call->plugin->call_count--;
	cw_api_request_cancel(&call->fetch);
	cw_retry_clear(&call->next);
	cw_protobuf_free(&call->request);
	json_decref(call->claim);
	free(call->outcomes);
	cw_free(pointer);
}

/* Kubelet wants an entry for every claim, even an empty one. */
static void answer(const struct call *call)
{
	Kubelet__ClaimsResponse response = KUBELET__CLAIMS_RESPONSE__INIT;
	Kubelet__ClaimOutcome *entries[CW_DRA_MAX_CLAIMS_IN_CALL];

	response.claims = entries;
	for (; response.n_claims < call->request->n_claims; response.n_claims++) {
		struct outcome *outcome = &call->outcomes[response.n_claims];

		kubelet__outcome__init(&outcome->value);
		outcome->value.prepare_error = outcome->error;
		kubelet__claim_outcome__init(&outcome->entry);
		outcome->entry.uid = call->request->claims[response.n_claims]->uid;
		outcome->entry.outcome = &outcome->value;
		entries[response.n_claims] = &outcome->entry;
	}
	cw_grpc_reply(call->caller, &response.base);
}

/* `failure` is NULL if it is prepared. */
static void conclude_claim(struct call *call, const char *failure)
{
	const Kubelet__Claim *named = call->request->claims[call->done];
	struct outcome *outcome = &call->outcomes[call->done++];

	if (failure) {
		cw_log_warning("cannot prepare claim %s/%s: %s", named->namespace_name, named->name,
			       failure);
		/* Go rejects a string that is not UTF-8. */
		(void)cw_text_escape(outcome->error, sizeof(outcome->error), failure);
	}
	json_decref(CW_TAKE_PTR(call->claim));
	cw_retry_now(&call->next);
}

static void prepare_claim(struct call *call)
{
	const struct cw_dra_plugin_config *config = &call->plugin->config;
	struct cw_error error;
	int r = config->prepare(config->context, call->claim, &error);

	if (r == -EAGAIN && cw_now() < call->deadline_ns)
		cw_retry_later(&call->next);
	else
		conclude_claim(call, r < 0 ? error.message : NULL);
}

static void on_fetched(void *context, int status, struct evbuffer *body,
		       const struct cw_error *failure)
{
	struct call *call = context;
	const char *uid = call->request->claims[call->done]->uid;
	struct cw_error error;

	call->claim = cw_api_parse(body, evbuffer_get_length(body));
	if (!cw_api_succeeded(status)) {
		cw_error_format(&error, "cannot fetch it: %s", failure->message);
		conclude_claim(call, error.message);
	} else if (!*uid || strcmp(cw_json_text(call->claim, "metadata", "uid"), uid) != 0) {
		conclude_claim(call, "another claim has taken its name");
	} else {
		prepare_claim(call);
	}
}

/* Kubelet's request only names the claim, so its allocation has to come from the API server. */
static void fetch_claim(struct call *call)
{
	const Kubelet__Claim *named = call->request->claims[call->done];
	CW_AUTO_FREE char *path = cw_api_format(CW_DRA_API "/namespaces/%s/resourceclaims/%s",
						named->namespace_name, named->name);
	const struct cw_api_call get = { EVHTTP_REQ_GET, path, .finished = on_fetched,
					 .context = call };

	if (!cw_api_is_name(named->namespace_name) || !cw_api_is_name(named->name))
		conclude_claim(call, "that is not the name of a claim");
	else if (!path || cw_api_request_start(cw_api_server_of(call->plugin->config.api), &get,
					       &call->fetch) < 0)
		conclude_claim(call, "out of memory");
}

static CW_CALLBACK(go_on, context)
{
	struct call *call = context;
	const struct cw_dra_plugin_config *config = &call->plugin->config;

	if (call->done == call->request->n_claims) {
		answer(call);
		call_free(&call);
	} else if (!config->prepare) {
		conclude_claim(call, config->is_prepared(config->context,
							 call->request->claims[call->done]->uid)
					     ? NULL
					     : "cpuwarden no longer serves claims on this node");
	} else if (call->claim) {
		prepare_claim(call);
	} else {
		fetch_claim(call);
	}
}

/* Returns NULL once it has refused the request. */
static struct call *accept_call(struct cw_dra_plugin *plugin, struct cw_grpc_caller caller,
				const struct cw_grpc_message *message)
{
	CW_AUTO(cw_protobuf_free)
	Kubelet__ClaimsRequest *request =
		kubelet__claims_request__unpack(NULL, message->size, message->data);
	CW_AUTO(call_free) struct call *call = NULL;

	if (!request || request->n_claims > CW_DRA_MAX_CLAIMS_IN_CALL) {
		cw_grpc_refuse(caller, CW_GRPC_INVALID_ARGUMENT,
			       "the request is malformed, or has too many claims");
		return NULL;
	}
	call = plugin->call_count < CW_GRPC_MAX_CALLS ? calloc(1, sizeof(*call)) : NULL;
	if (call) {
		TAILQ_INSERT_TAIL(&plugin->calls, call, link);
		plugin->call_count++;
		call->plugin = plugin;
		call->caller = caller;
		call->outcomes = calloc(request->n_claims + 1, sizeof(*call->outcomes));
		call->request = CW_TAKE_PTR(request);
		call->deadline_ns = cw_now() + (plugin->config.patience_ns ?: DEFAULT_PATIENCE_NS);
	}
	if (call && call->outcomes &&
	    cw_retry_init(&call->next, cw_api_server_of(plugin->config.api)->base, PREPARE_BACKOFF,
			  go_on, call) == 0)
		return CW_TAKE_PTR(call);
	cw_grpc_refuse(caller, CW_GRPC_RESOURCE_EXHAUSTED, "too many calls are under way");
	return NULL;
}

static bool has_yet_to_prepare(const struct call *call, const char *uid)
{
	for (size_t i = call->done; i < call->request->n_claims; i++)
		if (strcmp(call->request->claims[i]->uid, uid) == 0)
			return true;
	return false;
}

/*
 * Cancels any call that has yet to prepare a claim which kubelet is unpreparing. If that call went
 * on, kubelet would never unprepare the claim again.
 */
static void abandon(struct cw_dra_plugin *plugin, const char *uid)
{
	cw_tailq_foreach_safe(call, &plugin->calls, link) {
		if (!has_yet_to_prepare(call, uid))
			continue;
		cw_grpc_refuse(call->caller, CW_GRPC_INTERNAL, "it was unprepared meanwhile");
		call_free(&call);
	}
}

static void unprepare(struct call *call)
{
	struct cw_dra_plugin *plugin = call->plugin;

	call->done = call->request->n_claims;
	for (size_t i = 0; i < call->done; i++) {
		abandon(plugin, call->request->claims[i]->uid);
		plugin->config.unprepare(plugin->config.context, call->request->claims[i]->uid);
	}
}

/* With no endpoint named, kubelet uses this socket for the claims too. */
static void introduce(struct cw_grpc_caller caller)
{
	Kubelet__PluginInfo info = KUBELET__PLUGIN_INFO__INIT;

	info.type = "DRAPlugin";
	info.name = CW_DRA_DRIVER;
	info.supported_versions = (char *[]){ "v1.DRAPlugin" };
	info.n_supported_versions = 1;
	cw_grpc_reply(caller, &info.base);
}

static void note_registration(struct cw_dra_plugin *plugin, struct cw_grpc_caller caller,
			      const struct cw_grpc_message *message)
{
	CW_AUTO(cw_protobuf_free)
	Kubelet__RegistrationStatus *status =
		kubelet__registration_status__unpack(NULL, message->size, message->data);
	const Kubelet__Empty nothing = KUBELET__EMPTY__INIT;

	plugin->is_registered = status && status->is_registered;
	if (plugin->is_registered)
		cw_log_info("kubelet has accepted the DRA driver");
	else
		cw_log_warning("kubelet has refused the DRA driver: %s",
			       status ? status->error : "");
	cw_grpc_reply(caller, &nothing.base);
}

static void serve(void *plugin, struct cw_grpc_caller caller, const struct cw_grpc_message *message)
{
	bool unprepares = strcmp(message->method, DRA_PLUGIN "NodeUnprepareResources") == 0;
	struct call *call = NULL;

	if (strcmp(message->method, REGISTRATION "GetInfo") == 0)
		introduce(caller);
	else if (strcmp(message->method, REGISTRATION "NotifyRegistrationStatus") == 0)
		note_registration(plugin, caller, message);
	else if (unprepares || strcmp(message->method, DRA_PLUGIN "NodePrepareResources") == 0)
		call = accept_call(plugin, caller, message);
	/* Kubelet 1.36 logs an error every 5 s unless the health stream stays open. */
	else if (strcmp(message->method, HEALTH_STREAM) != 0)
		cw_grpc_refuse(caller, CW_GRPC_UNIMPLEMENTED, "no such method");

	if (call && unprepares)
		unprepare(call);
	if (call)
		cw_retry_now(&call->next);
}

void cw_dra_plugin_keep_listening(struct cw_dra_plugin *plugin)
{
	struct cw_error error;
	int r = cw_grpc_server_keep_listening(plugin->server, &error);

	if (r == 0)
		(void)cw_retry_succeeded(&plugin->listening);
	else if (cw_retry_failed(&plugin->listening))
		cw_log_warning("%s; check --kubelet-dir; will keep trying", error.message);
}

static CW_CALLBACK(listen_again, plugin)
{
	cw_dra_plugin_keep_listening(plugin);
}

bool cw_dra_plugin_is_registered(const struct cw_dra_plugin *plugin)
{
	return plugin->is_registered && cw_grpc_server_has_clients(plugin->server);
}

struct cw_dra_plugin *cw_dra_plugin_new(const struct cw_dra_plugin_config *config)
{
	CW_AUTO(cw_dra_plugin_free) struct cw_dra_plugin *plugin = calloc(1, sizeof(*plugin));
	struct event_base *base = cw_api_server_of(config->api)->base;

	if (!plugin)
		return NULL;
	plugin->config = *config;
	TAILQ_INIT(&plugin->calls);
	snprintf(plugin->directory, sizeof(plugin->directory), "%s/plugins_registry",
		 config->kubelet_directory);
	plugin->server = cw_grpc_server_new(
		base, &(struct cw_grpc_server_config){ plugin->directory, CW_DRA_DRIVER "-reg.sock",
						       serve, plugin });
	if (!plugin->server ||
	    cw_retry_init(&plugin->listening, base, LISTEN_BACKOFF, listen_again, plugin) < 0)
		return NULL;
	return CW_TAKE_PTR(plugin);
}

void cw_dra_plugin_free(struct cw_dra_plugin **plugin)
{
	if (!*plugin)
		return;
	cw_tailq_foreach_safe(call, &(*plugin)->calls, link)
		call_free(&call);
	cw_grpc_server_free(&(*plugin)->server);
	cw_retry_clear(&(*plugin)->listening);
	cw_free(plugin);
}
