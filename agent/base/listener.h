/* Keeps a listening socket from spinning the event loop while it cannot accept. */
#pragma once

#include <event2/listener.h>

/*
 * After this call, a failed accept() is logged and pauses the listener for a moment. The listener
 * must not be freed while its event loop runs.
 */
void cw_listener_pause_on_failure(struct evconnlistener *listener);
