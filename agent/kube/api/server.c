#include "kube/api/server.h"

#include <event2/dns.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "kube/api/text.h"
#include "kube/api/tls.h"

#define DEFAULT_PATIENCE (30 * CW_SECOND)
#define MAX_TOKEN (64 << 10)

static int read_authorization(const struct cw_api_server *server, char **authorization,
			      struct cw_error *error)
{
	CW_AUTO_FREE char *token = NULL;
	int r = cw_file_read(AT_FDCWD, server->token_path, MAX_TOKEN, &token, NULL);

	if (r < 0)
		return cw_fail(error, r, "cannot read %s: %s", server->token_path, strerror(-r));
	*authorization = cw_api_format("Bearer %.*s", (int)strcspn(token, "\r\n"), token);
	return *authorization ? 0 : cw_fail_oom(error);
}

static int read_authorities(const struct cw_api_server *server, struct cw_error *error)
{
	X509_STORE *store = cw_tls.X509_STORE_new();

	if (!store || cw_tls.X509_STORE_load_file(store, server->ca_path) != 1) {
		cw_tls.X509_STORE_free(store);
		cw_tls.ERR_clear_error();
		return cw_fail(error, -EINVAL, "cannot read a certificate from %s",
			       server->ca_path);
	}
	/* As Go does, trust every certificate in the file, and not only the self-signed ones. */
	(void)cw_tls.X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
	cw_tls.SSL_CTX_set_cert_store(server->tls, store);
	return 0;
}

int cw_api_server_read_account(const struct cw_api_server *server, char **authorization,
			       struct cw_error *error)
{
	int r = read_authorities(server, error);

	return r < 0 ? r : read_authorization(server, authorization, error);
}

static int set_up_identity_check(struct cw_api_server *server, struct cw_error *error)
{
	X509_VERIFY_PARAM *expected = cw_tls.SSL_CTX_get0_param(server->tls);

	cw_tls.SSL_CTX_set_verify(server->tls, SSL_VERIFY_PEER, NULL);
	if (cw_tls.X509_VERIFY_PARAM_set1_ip_asc(expected, server->host) == 1)
		return 0;

	cw_tls.X509_VERIFY_PARAM_set_hostflags(expected,
					       X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
						       X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
	if (cw_tls.X509_VERIFY_PARAM_set1_host(expected, server->host, 0) != 1)
		return cw_fail_oom(error);
	server->dns = evdns_base_new(server->base, EVDNS_BASE_INITIALIZE_NAMESERVERS |
							   EVDNS_BASE_DISABLE_WHEN_INACTIVE);
	if (!server->dns)
		return cw_fail(error, -EINVAL, "cannot look up %s: /etc/resolv.conf is unusable",
			       server->host);
	return 0;
}

int cw_api_server_init(struct cw_api_server *server, struct event_base *base,
		       const struct cw_api_config *config, struct cw_error *error)
{
	CW_AUTO_FREE char *authorization = NULL;
	int r;

	if (!*config->host || !cw_text_copy(server->host, sizeof(server->host), config->host) ||
	    config->port == 0)
		return cw_fail(error, -EINVAL, "the API server needs a host and a port");
	r = cw_tls_load(error);
	if (r < 0)
		return r;
	server->base = base;
	server->port = config->port;
	server->patience = config->patience_ns ?: DEFAULT_PATIENCE;
	server->token_path = cw_api_format("%s/token", config->account_dir);
	server->ca_path = cw_api_format("%s/ca.crt", config->account_dir);
	server->tls = cw_tls.SSL_CTX_new(cw_tls.TLS_client_method());
	if (!server->token_path || !server->ca_path || !server->tls ||
	    cw_tls.SSL_CTX_set_min_proto_version(server->tls, TLS1_2_VERSION) != 1)
		return cw_fail_oom(error);

	r = cw_api_server_read_account(server, &authorization, error);
	return r < 0 ? r : set_up_identity_check(server, error);
}

void cw_api_server_clear(struct cw_api_server *server)
{
	if (server->dns)
		evdns_base_free(CW_TAKE_PTR(server->dns), true);
	if (server->tls)
		cw_tls.SSL_CTX_free(CW_TAKE_PTR(server->tls));
	cw_free(&server->token_path);
	cw_free(&server->ca_path);
}
