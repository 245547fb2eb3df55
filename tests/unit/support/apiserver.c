#include "support/apiserver.h"

#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <netinet/in.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <signal.h>

#include "base/events.h"
#include "base/text.h"

static void set_common_name(X509_NAME *name, const char *text)
{
	assert_true(X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
					       (const unsigned char *)text, -1, -1, 0));
}

static X509 *issue(const char *name, EVP_PKEY *key, const char *issuer, EVP_PKEY *issuers_key,
		   X509_EXTENSION *extension)
{
	X509 *certificate = X509_new();

	assert_true(X509_set_version(certificate, X509_VERSION_3));
	set_common_name(X509_get_subject_name(certificate), name);
	set_common_name(X509_get_issuer_name(certificate), issuer);
	assert_non_null(X509_gmtime_adj(X509_getm_notBefore(certificate), -3600));
	assert_non_null(X509_gmtime_adj(X509_getm_notAfter(certificate), 3600));
	assert_true(X509_set_pubkey(certificate, key));
	assert_true(X509_add_ext(certificate, extension, -1));
	assert_true(X509_sign(certificate, issuers_key, EVP_sha256()));
	X509_EXTENSION_free(extension);
	return certificate;
}

void apiserver_certify(struct apiserver *server, const char *subject, enum apiserver_trust trust)
{
	EVP_PKEY *key = EVP_EC_gen("P-256"), *ca_key = EVP_EC_gen("P-256");
	EVP_PKEY *root_key = EVP_EC_gen("P-256");
	bool is_root = trust != TRUST_INTERMEDIATE;
	X509 *ca = issue("ca", ca_key, is_root ? "ca" : "root", is_root ? ca_key : root_key,
			 X509V3_EXT_conf_nid(NULL, NULL, NID_basic_constraints, "CA:TRUE"));
	X509 *certificate = issue("stand-in", key, "ca", ca_key,
				  X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, subject));

	assert_true(SSL_CTX_use_cert_and_key(server->tls, certificate, key, NULL, true));
	if (trust != TRUST_NONE) {
		CW_AUTO_FCLOSE FILE *file = fopen("ca.crt", "we");

		assert_true(PEM_write_X509(file, ca));
	}
	X509_free(certificate);
	X509_free(ca);
	EVP_PKEY_free(root_key);
	EVP_PKEY_free(ca_key);
	EVP_PKEY_free(key);
}

static void on_tls_progress(const SSL *tls, int where, int alert)
{
	struct apiserver *server = SSL_CTX_get_app_data(SSL_get_SSL_CTX(tls));

	if (where == SSL_CB_READ_ALERT && alert >> 8 == SSL3_AL_FATAL)
		server->handshakes_failed++;
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
	struct apiserver *server = context;

	return bufferevent_openssl_socket_new(base, -1, SSL_new(server->tls),
					      BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE);
}

static void on_request(struct evhttp_request *http, void *context)
{
	struct apiserver *server = context;
	struct exchange *exchange = &server->exchanges[server->exchange_count++];
	struct evkeyvalq *headers = evhttp_request_get_input_headers(http);
	struct evbuffer *body = evhttp_request_get_input_buffer(http);
	enum evhttp_cmd_type method = evhttp_request_get_command(http);
	static const char *const methods[] = { [EVHTTP_REQ_GET] = "GET",
					       [EVHTTP_REQ_POST] = "POST",
					       [EVHTTP_REQ_PUT] = "PUT",
					       [EVHTTP_REQ_DELETE] = "DELETE",
					       [EVHTTP_REQ_PATCH] = "PATCH" };

	assert_true(server->exchange_count < CW_ARRAY_SIZE(server->exchanges));
	exchange->http = http;
	(void)snprintf(exchange->line, sizeof(exchange->line), "%s %s", methods[method],
		       evhttp_request_get_uri(http));
	(void)cw_text_copy(exchange->authorization, sizeof(exchange->authorization),
			   evhttp_find_header(headers, "Authorization") ?: "");
	(void)cw_text_copy(exchange->content_type, sizeof(exchange->content_type),
			   evhttp_find_header(headers, "Content-Type") ?: "");
	exchange->body =
		json_loadb((char *)evbuffer_pullup(body, -1), evbuffer_get_length(body), 0, NULL);
}

int apiserver_set_up(void **state)
{
	static struct apiserver server;
	struct sockaddr_in address = { 0 };
	struct evhttp_bound_socket *listener;

	(void)signal(SIGPIPE, SIG_IGN);
	assert_int_equal(scratch_enter(&server.scratch), 0);
	server = (struct apiserver){ .scratch = server.scratch, .base = event_base_new() };
	server.tls = SSL_CTX_new(TLS_server_method());
	assert_true(SSL_CTX_set_app_data(server.tls, &server));
	SSL_CTX_set_info_callback(server.tls, on_tls_progress);
	apiserver_certify(&server, "IP:127.0.0.1", TRUST_ROOT);
	scratch_write("token", "first\n");

	server.http = evhttp_new(server.base);
	evhttp_set_allowed_methods(server.http, EVHTTP_REQ_GET | EVHTTP_REQ_POST |
							EVHTTP_REQ_PATCH | EVHTTP_REQ_PUT |
							EVHTTP_REQ_DELETE);
	evhttp_set_bevcb(server.http, on_connection, &server);
	evhttp_set_gencb(server.http, on_request, &server);
	listener = evhttp_bind_socket_with_handle(server.http, "127.0.0.1", 0);
	assert_non_null(listener);
	assert_int_equal(getsockname(evhttp_bound_socket_get_fd(listener),
				     (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }),
			 0);
	server.port = ntohs(address.sin_port);
	*state = &server;
	return 0;
}

int apiserver_tear_down(void **state)
{
	struct apiserver *server = *state;

	cw_api_free(&server->client);
	for (size_t i = 0; i < server->exchange_count; i++) {
		struct exchange *exchange = &server->exchanges[i];

		/* evhttp leaves an unanswered request to us once its connection is gone. */
		if (exchange->http && !evhttp_request_get_connection(exchange->http))
			evhttp_request_free(exchange->http);
		json_decref(exchange->body);
	}
	evhttp_free(server->http);
	(void)event_base_loop(server->base, EVLOOP_NONBLOCK);
	event_base_free(server->base);
	SSL_CTX_free(server->tls);
	return scratch_leave(&server->scratch);
}

void apiserver_connect(struct apiserver *server, struct cw_api_config config)
{
	struct cw_error error;

	config.host = config.host ?: "127.0.0.1";
	config.port = server->port;
	config.account_dir = ".";
	config.node_name = "n1";
	assert_int_equal(cw_api_new(server->base, &config, &server->client, &error), 0);
}

static struct exchange *find_waiting(struct apiserver *server, const char *start)
{
	for (size_t i = 0; i < server->exchange_count; i++)
		if (!server->exchanges[i].taken && cw_text_after(server->exchanges[i].line, start))
			return &server->exchanges[i];
	return NULL;
}

struct exchange *apiserver_take(struct apiserver *server, const char *start)
{
	struct exchange *exchange;

	await_until(server->base, exchange = find_waiting(server, start));
	exchange->taken = true;
	return exchange;
}

struct exchange *apiserver_list(struct apiserver *server, const char *resource, const char *items)
{
	struct exchange *exchange;
	char start[64], list[4096];

	(void)snprintf(start, sizeof(start), "GET %s%s?", *resource == '/' ? "" : "/api/v1/",
		       resource);
	(void)snprintf(list, sizeof(list), "{'metadata':{'resourceVersion':'10'},'items':[%s]}",
		       items);
	exchange = apiserver_take(server, start);
	assert_null(strstr(exchange->line, "watch="));
	exchange_reply(exchange, HTTP_OK, list);

	exchange = apiserver_take(server, start);
	assert_mentions(exchange->line, "&resourceVersion=10&watch=true&");
	exchange_accept(exchange);
	return exchange;
}

static struct evbuffer *requote(const char *json)
{
	struct evbuffer *buffer = evbuffer_new();
	CW_AUTO_FREE char *copy = strdup(json);

	for (char *quote = copy; quote && (quote = strchr(quote, '\''));)
		*quote = '"';
	assert_int_equal(evbuffer_add(buffer, copy, strlen(json)), 0);
	return buffer;
}

void exchange_reply(struct exchange *exchange, int status, const char *json)
{
	CW_AUTO(cw_evbuffer_free) struct evbuffer *body = requote(json);

	evhttp_send_reply(CW_TAKE_PTR(exchange->http), status, "Scripted", body);
}

void exchange_accept(struct exchange *exchange)
{
	evhttp_send_reply_start(exchange->http, HTTP_OK, "OK");
}

void exchange_stream(struct exchange *exchange, const char *json)
{
	CW_AUTO(cw_evbuffer_free) struct evbuffer *chunk = requote(json);

	evhttp_send_reply_chunk(exchange->http, chunk);
}

void exchange_end(struct exchange *exchange)
{
	evhttp_send_reply_end(CW_TAKE_PTR(exchange->http));
}

json_t *json_from(const char *json)
{
	CW_AUTO(cw_evbuffer_free) struct evbuffer *text = requote(json);
	json_t *value =
		json_loadb((char *)evbuffer_pullup(text, -1), strlen(json), JSON_DECODE_ANY, NULL);

	if (!value)
		fail_msg("%s is not JSON", json);
	return value;
}

void assert_json_is(const json_t *actual, const char *json)
{
	json_auto_t *expected = json_from(json);

	if (!json_equal(actual, expected))
		fail_msg("%s is not %s", json_dumps(actual, JSON_ENCODE_ANY) ?: "nothing", json);
}
