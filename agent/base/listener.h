/* Keeps a listening socket from spinning the event loop while it cannot accept. */
#pragma once

#include <event2/listener.h>

/* A failure to accept is then logged, and pauses it. It must outlast its loop. */
void cw_listener_pause_on_failure(struct evconnlistener *listener);
