/* OpenSSL and libevent's glue for it, which only the client of the API server needs. */
#pragma once

#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/library.h"

/* clang-format off */
#define CW_TLS_FUNCTIONS(each) \
	each(ERR_clear_error) \
	each(SSL_CTX_ctrl) \
	each(SSL_CTX_free) \
	each(SSL_CTX_get0_param) \
	each(SSL_CTX_new) \
	each(SSL_CTX_set_cert_store) \
	each(SSL_CTX_set_verify) \
	each(SSL_ctrl) \
	each(SSL_free) \
	each(SSL_get_ex_data) \
	each(SSL_get_ex_data_X509_STORE_CTX_idx) \
	each(SSL_new) \
	each(SSL_set_ex_data) \
	each(SSL_set_verify) \
	each(TLS_client_method) \
	each(X509_STORE_CTX_get_error) \
	each(X509_STORE_CTX_get_ex_data) \
	each(X509_STORE_free) \
	each(X509_STORE_load_file) \
	each(X509_STORE_new) \
	each(X509_STORE_set_flags) \
	each(X509_VERIFY_PARAM_set1_host) \
	each(X509_VERIFY_PARAM_set1_ip_asc) \
	each(X509_VERIFY_PARAM_set_hostflags) \
	each(X509_verify_cert_error_string) \
	each(bufferevent_openssl_get_ssl) \
	each(bufferevent_openssl_socket_new)
/* clang-format on */

/* These may be called once cw_tls_load() has succeeded. */
extern struct cw_tls {
	CW_TLS_FUNCTIONS(CW_LIBRARY_MEMBER)
} cw_tls;

int cw_tls_load(struct cw_error *error);
