/*
 * The agent's one connection to the host's D-Bus, from the host or from a pod. Nothing here blocks.
 * The connection is made on the first call, and again after it has failed. Calls are sent in order.
 */
#pragma once

#include <event2/event.h>
#include <event2/event_struct.h>
#include <stdbool.h>
#include <stdint.h>
#include <systemd/sd-bus.h>

#define CW_SYSTEMD "org.freedesktop.systemd1"
#define CW_SYSTEMD_PATH "/org/freedesktop/systemd1"

struct cw_bus;

/* `result` is 0 or -errno, and -ENOTCONN where there is no bus. `reply` is NULL after a failure. */
typedef void cw_bus_callback(void *context, int result, sd_bus_message *reply);

/* The caller must not move or free it until it is answered or cancelled. { 0 } is idle. */
struct cw_bus_call {
	struct cw_bus *bus;
	sd_bus_slot *slot;
	struct event timer;
	int failure; /* what the timer will report */
	cw_bus_callback *answered;
	void *context;
};

/* `timeout_ns` bounds each call. Returns NULL for want of memory. */
struct cw_bus *cw_bus_new(struct event_base *base, uint64_t timeout_ns);
/* No call may be pending. */
void cw_bus_free(struct cw_bus **bus);
bool cw_bus_is_connected(const struct cw_bus *bus);
bool cw_bus_has_been_reached(const struct cw_bus *bus);

/*
 * From now on, calls back when systemd has reloaded, or when a lost connection may have hidden a
 * reload.
 */
void cw_bus_watch_reloads(struct cw_bus *bus, void (*reloaded)(void *context), void *context);

/* Begins a method call to systemd. Returns 0 or -errno. */
int cw_bus_new_call(struct cw_bus *bus, const char *path, const char *interface, const char *method,
		    sd_bus_message **message);

/*
 * Sends `message`, unless `built`, the result of building it, is an error. Either way `answered` is
 * called once, from the event loop. A call that times out or is cancelled may still be carried out.
 */
void cw_bus_call(struct cw_bus *bus, struct cw_bus_call *call, int built, sd_bus_message *message,
		 cw_bus_callback *answered, void *context);
void cw_bus_call_cancel(struct cw_bus_call *call);

static inline bool cw_bus_call_is_pending(const struct cw_bus_call *call)
{
	return call->answered;
}

/* The message for a call's result. Within that call's callback, it is the peer's own message. */
const char *cw_bus_strerror(const struct cw_bus *bus, int code);
