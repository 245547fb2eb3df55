/* nghttp2, which only an agent beside a kubelet needs. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/library.h"

/* clang-format off */
#define CW_HTTP2_FUNCTIONS(each) \
	each(nghttp2_option_del) \
	each(nghttp2_option_new) \
	each(nghttp2_option_set_no_closed_streams) \
	each(nghttp2_option_set_no_http_messaging) \
	each(nghttp2_session_callbacks_del) \
	each(nghttp2_session_callbacks_new) \
	each(nghttp2_session_callbacks_set_on_begin_headers_callback) \
	each(nghttp2_session_callbacks_set_on_data_chunk_recv_callback) \
	each(nghttp2_session_callbacks_set_on_frame_recv_callback) \
	each(nghttp2_session_callbacks_set_on_header_callback) \
	each(nghttp2_session_callbacks_set_on_stream_close_callback) \
	each(nghttp2_session_client_new2) \
	each(nghttp2_session_del) \
	each(nghttp2_session_mem_recv) \
	each(nghttp2_session_mem_send) \
	each(nghttp2_session_server_new2) \
	each(nghttp2_session_want_read) \
	each(nghttp2_session_want_write) \
	each(nghttp2_strerror) \
	each(nghttp2_submit_request) \
	each(nghttp2_submit_response) \
	each(nghttp2_submit_settings) \
	each(nghttp2_submit_trailer)
/* clang-format on */

/* These may be called once cw_http2_load() has succeeded. */
extern struct cw_http2 {
	CW_HTTP2_FUNCTIONS(CW_LIBRARY_MEMBER)
} cw_http2;

int cw_http2_load(struct cw_error *error);
