/* The API server's address, the CA that verifies it, and the token that authenticates us. */
#pragma once

#include <openssl/types.h>

#include "base/text.h"
#include "kube/api/api.h"

struct cw_api_server {
	struct event_base *base;
	struct evdns_base *dns; /* NULL if the host is an address */
	SSL_CTX *tls;
	char host[CW_NAME_SIZE];
	uint16_t port;
	char *token_path;
	char *ca_path;
	uint64_t patience;
};

/* `server` starts as { 0 }, and needs clearing in any case. */
int cw_api_server_init(struct cw_api_server *server, struct event_base *base,
		       const struct cw_api_config *config, struct cw_error *error);
void cw_api_server_clear(struct cw_api_server *server);

/*
 * Trusts what ca.crt holds now, and gives the Authorization header, which the caller frees. Kubelet
 * replaces both files, so each request must call this.
 */
int cw_api_server_read_account(const struct cw_api_server *server, char **authorization,
			       struct cw_error *error);
