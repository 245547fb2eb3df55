/*
 * Stands in for the API server, with TLS on loopback. It answers nothing itself: a test takes each
 * request and scripts the answer. The service account's files are in the working folder. JSON is
 * written with ' for ".
 */
#pragma once

#include <event2/http.h>
#include <jansson.h>
#include <openssl/types.h>

#include "kube/api/api.h"
#include "support/await.h"

struct exchange {
	struct evhttp_request *http; /* NULL once it is answered */
	char line[512];              /* such as "GET /api/v1/pods" */
	char authorization[128];
	char content_type[64];
	json_t *body;
	bool taken;
};

struct apiserver {
	void *scratch;
	struct event_base *base;
	struct evhttp *http;
	SSL_CTX *tls;
	uint16_t port;
	size_t handshakes_failed;
	struct exchange exchanges[128];
	size_t exchange_count;
	struct cw_api *client;
};

/* For cmocka. The state is the server, which is certified for 127.0.0.1 and trusted. */
int apiserver_set_up(void **state);
int apiserver_tear_down(void **state);

#define apiserver_test(test)                                                                       \
	cmocka_unit_test_setup_teardown(test, apiserver_set_up, apiserver_tear_down)

/* What is written to ca.crt: nothing, or the issuer, which may have an issuer of its own. */
enum apiserver_trust {
	TRUST_NONE,
	TRUST_ROOT,
	TRUST_INTERMEDIATE
};

/* Gives the server a new certificate, such as for "IP:127.0.0.1", from a new issuer. */
void apiserver_certify(struct apiserver *server, const char *subject, enum apiserver_trust trust);

/* Starts the client of node "n1", filling in what `config` leaves out. */
void apiserver_connect(struct apiserver *server, struct cw_api_config config);

/* Waits for a request whose line starts so. */
struct exchange *apiserver_take(struct apiserver *server, const char *start);

/* Answers the next list of "pods", "nodes" or a whole path, and accepts the watch that follows. */
struct exchange *apiserver_list(struct apiserver *server, const char *resource, const char *items);

void exchange_reply(struct exchange *exchange, int status, const char *json);
void exchange_accept(struct exchange *exchange);
void exchange_stream(struct exchange *exchange, const char *json);
void exchange_end(struct exchange *exchange);

json_t *json_from(const char *json);
void assert_json_is(const json_t *actual, const char *json);
