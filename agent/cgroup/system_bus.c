#include "cgroup/system_bus.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/events.h"
#include "base/file.h"
#include "base/host.h"

#define BUS_SOCKET "/run/dbus/system_bus_socket"
/* So that a flood of messages holds up nothing else. */
#define MESSAGES_PER_TURN 16

struct cw_bus {
	struct event_base *base;
	uint64_t timeout_ns;
	sd_bus *connection; /* NULL between connections */
	struct event ready;
	size_t pending_calls;
	bool has_been_reached;
	const sd_bus_error *refusal; /* while a call is being answered */
	void (*reloaded)(void *context);
	void *context;
};

static void disconnect(struct cw_bus *bus)
{
	if (!bus->connection)
		return;
	(void)event_del(&bus->ready);
	bus->connection = sd_bus_close_unref(bus->connection);
}

static CW_CALLBACK(process, context);

static void watch(struct cw_bus *bus, bool has_more)
{
	int wanted = sd_bus_get_events(bus->connection), fd = sd_bus_get_fd(bus->connection);
	uint64_t due_us = UINT64_MAX;

	(void)event_del(&bus->ready);
	(void)event_assign(&bus->ready, bus->base, MAX(fd, -1),
			   fd < 0 ? 0 : EV_READ | (wanted > 0 && (wanted & POLLOUT) ? EV_WRITE : 0),
			   process, bus);
	/* A timeout of zero means that sd-bus has work now. Calls time out by their own timers. */
	has_more |= sd_bus_get_timeout(bus->connection, &due_us) < 0 || due_us == 0;
	(void)event_add(&bus->ready, has_more ? CW_TIMEVAL(0) : NULL);
}

/* When the peer hangs up, sd-bus fails each pending call before it reports that it is closed. */
static CW_CALLBACK(process, context)
{
	struct cw_bus *bus = context;
	int r = 1;

	for (int i = 0; r > 0 && i < MESSAGES_PER_TURN; i++)
		r = sd_bus_process(bus->connection, NULL);
	if (r >= 0) {
		watch(bus, r > 0);
		return;
	}
	disconnect(bus);
	if (bus->reloaded)
		bus->reloaded(bus->context);
}

static int on_reloading(sd_bus_message *signal, void *context, CW_UNUSED sd_bus_error *error)
{
	const struct cw_bus *bus = context;
	int is_active = true;

	/* The bus matches the sender only for broadcasts, so a directed signal may be forged. */
	if (!sd_bus_message_get_destination(signal) &&
	    sd_bus_message_read(signal, "b", &is_active) >= 0 && !is_active && bus->reloaded)
		bus->reloaded(bus->context);
	return 0;
}

static int ignore(CW_UNUSED sd_bus_message *reply, CW_UNUSED void *context,
		  CW_UNUSED sd_bus_error *error)
{
	return 1;
}

/* systemd sends no signals until someone subscribes. */
static void subscribe(struct cw_bus *bus)
{
	if (!bus->connection || !bus->reloaded)
		return;
	(void)sd_bus_match_signal_async(bus->connection, NULL, CW_SYSTEMD, CW_SYSTEMD_PATH,
					CW_SYSTEMD ".Manager", "Reloading", on_reloading, ignore,
					bus);
	(void)sd_bus_call_method_async(bus->connection, NULL, CW_SYSTEMD, CW_SYSTEMD_PATH,
				       CW_SYSTEMD ".Manager", "Subscribe", NULL, NULL, "");
	watch(bus, false);
}

void cw_bus_watch_reloads(struct cw_bus *bus, void (*reloaded)(void *context), void *context)
{
	bus->reloaded = reloaded;
	bus->context = context;
	subscribe(bus);
}

static int connect_once(struct cw_bus *bus)
{
	CW_AUTO(sd_bus_close_unrefp) sd_bus *connection = NULL;
	char address[2 * CW_FD_PATH_SIZE];
	CW_AUTO_CLOSE int path_fd = -1;
	int r;

	if (bus->connection)
		return 0;
	path_fd = cw_file_open(AT_FDCWD, CW_HOST_PATH(BUS_SOCKET), O_PATH);
	r = path_fd < 0 ? path_fd : sd_bus_new(&connection);
	snprintf(address, sizeof(address), "unix:path=%s", CW_FD_PATH(path_fd));
	if (r >= 0)
		r = sd_bus_set_address(connection, address);
	if (r >= 0)
		r = sd_bus_set_bus_client(connection, true);
	if (r >= 0)
		r = sd_bus_start(connection);
	if (r < 0)
		return r == -ENOENT || r == -ECONNREFUSED ? -ENOTCONN : r;
	bus->connection = CW_TAKE_PTR(connection);
	bus->has_been_reached = true;
	(void)event_assign(&bus->ready, bus->base, -1, 0, process, bus);
	watch(bus, false);
	subscribe(bus);
	return 0;
}

int cw_bus_new_call(struct cw_bus *bus, const char *path, const char *interface, const char *method,
		    sd_bus_message **message)
{
	int r = connect_once(bus);

	return r
		       ?: MIN(sd_bus_message_new_method_call(bus->connection, message, CW_SYSTEMD,
							     path, interface, method),
			      0);
}

void cw_bus_call_cancel(struct cw_bus_call *call)
{
	if (!cw_bus_call_is_pending(call))
		return;
	(void)event_del(&call->timer);
	call->slot = sd_bus_slot_unref(call->slot);
	call->answered = NULL;
	call->bus->pending_calls--;
}

static void finish(struct cw_bus_call *call, int result, sd_bus_message *reply)
{
	cw_bus_callback *answered = call->answered;

	cw_bus_call_cancel(call);
	answered(call->context, result, result < 0 ? NULL : reply);
}

static int on_reply(sd_bus_message *reply, void *call, CW_UNUSED sd_bus_error *error)
{
	struct cw_bus *bus = ((struct cw_bus_call *)call)->bus;

	bus->refusal = sd_bus_message_get_error(reply);
	finish(call, -sd_bus_message_get_errno(reply), reply);
	bus->refusal = NULL;
	return 1;
}

const char *cw_bus_strerror(const struct cw_bus *bus, int code)
{
	bool is_its = bus->refusal && sd_bus_error_get_errno(bus->refusal) == -code;

	return is_its && bus->refusal->message ? bus->refusal->message : strerror(-code);
}

static CW_CALLBACK(on_time, context)
{
	struct cw_bus_call *call = context;
	struct cw_bus *bus = call->bus;
	uint64_t unsent = 0;

	/* Disconnect, or the calls that a hung peer does not read would pile up in memory. */
	if (bus->connection && bus->pending_calls == 1 &&
	    sd_bus_get_n_queued_write(bus->connection, &unsent) >= 0 && unsent > 0)
		disconnect(bus);
	finish(call, call->failure, NULL);
}

/*
 * Each call has its own timer, because sd-bus starts its timeouts only after the handshake, which a
 * hung bus never completes.
 */
void cw_bus_call(struct cw_bus *bus, struct cw_bus_call *call, int built, sd_bus_message *message,
		 cw_bus_callback *answered, void *context)
{
	int r = built;

	cw_bus_call_cancel(call);
	*call = (struct cw_bus_call){ bus, .answered = answered, .context = context };
	bus->pending_calls++;
	if (r >= 0)
		r = sd_bus_call_async(bus->connection, &call->slot, message, on_reply, call,
				      UINT64_MAX);
	if (bus->connection)
		watch(bus, false);
	call->failure = r < 0 ? r : -ETIMEDOUT;
	(void)event_assign(&call->timer, bus->base, -1, 0, on_time, call);
	(void)event_add(&call->timer, CW_TIMEVAL(r < 0 ? 0 : bus->timeout_ns));
}

bool cw_bus_is_connected(const struct cw_bus *bus)
{
	return bus->connection && sd_bus_is_ready(bus->connection) > 0;
}

bool cw_bus_has_been_reached(const struct cw_bus *bus)
{
	return bus->has_been_reached;
}

struct cw_bus *cw_bus_new(struct event_base *base, uint64_t timeout_ns)
{
	struct cw_bus *bus = malloc(sizeof(*bus));

	if (bus)
		*bus = (struct cw_bus){ base, .timeout_ns = timeout_ns };
	return bus;
}

void cw_bus_free(struct cw_bus **bus)
{
	if (*bus)
		disconnect(*bus);
	cw_free(bus);
}
