#include "source/pin/hook.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/host.h"
#include "base/json.h"
#include "source/pin/containers.h"

/* The only folder that Podman reads unless it is told otherwise. */
#define SHARED_DIR "/usr/share/containers"
#define HOOK_DIR SHARED_DIR "/oci/hooks.d"
#define FILE_NAME "cpuwarden.json"
#define SIZE_LIMIT (4 * PATH_MAX)
/* A hook that fails or is missing would keep every container from starting. */
#define SCRIPT "\"$0\" oci-hook --socket \"$1\" || true"
#define SOCKET_ARGUMENT 4

#define PATIENCE_NS (10 * CW_SECOND)
#define NAME_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ:/._@-"

static json_t *read_hook(void)
{
	CW_AUTO_FREE char *text = NULL;

	if (cw_file_read(AT_FDCWD, HOOK_DIR "/" FILE_NAME, SIZE_LIMIT, &text, NULL) < 0)
		return NULL;
	return json_loads(text, 0, NULL);
}

/* CRI-O reads the same folder, so the hook requires an annotation that only Podman sets. */
static json_t *compose(const char *program, const char *socket)
{
	return json_pack("{ss s{ss s[sssss]} s{s{ss}} s[s]}", "version", "1.0.0", "hook", "path",
			 "/bin/sh", "args", "sh", "-c", SCRIPT, program, socket, "when",
			 "annotations", "^io\\.container\\.manager$", "^libpod$", "stages",
			 "createRuntime");
}

static int write_hook(const json_t *hook)
{
	CW_AUTO_FREE char *text = json_dumps(hook, JSON_INDENT(1));
	int r = text ? cw_file_make_directories(HOOK_DIR, 0755) : -ENOMEM;
	CW_AUTO_CLOSE int fd = r < 0 ? -1 : open(HOOK_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0)
		return r ?: cw_errno();
	return cw_file_publish(fd, FILE_NAME, text);
}

int cw_hook_install(const char *socket, struct cw_error *error)
{
	CW_AUTO_FREE char *program = NULL, *path = NULL;
	json_auto_t *hook = NULL, *found = NULL;
	int r;

	/* In a pod, the host cannot run our program. */
	if (*cw_host_root() || !cw_file_exists(SHARED_DIR))
		return 0;
	/* realpath() fails once an upgrade has replaced the program; the old hook then stays. */
	program = realpath("/proc/self/exe", NULL);
	path = realpath(socket, NULL);
	hook = program && path ? compose(program, path) : NULL;
	found = read_hook();
	if (!hook || json_equal(hook, found))
		return 0;
	r = write_hook(hook);
	if (r < 0)
		return cw_fail(error, r, "cannot write " HOOK_DIR "/" FILE_NAME ": %s",
			       strerror(-r));
	return 0;
}

void cw_hook_remove(const char *socket)
{
	json_auto_t *found = *cw_host_root() ? NULL : read_hook();
	const char *its = json_string_value(
		json_array_get(cw_json_at(found, "hook", "args"), SOCKET_ARGUMENT));
	CW_AUTO_FREE char *path = realpath(socket, NULL);

	if (its && (strcmp(its, path ?: socket) == 0 || !cw_file_exists(its)))
		(void)unlink(HOOK_DIR "/" FILE_NAME);
}

struct question {
	struct event_base *base;
	json_t *answer;
};

static void on_answer(void *context, const struct cw_engine_answer *answer)
{
	struct question *question = context;

	question->answer = json_incref(answer->body);
	(void)event_base_loopbreak(question->base);
}

static json_t *ask(const char *path)
{
	struct question question = { .base = event_base_new() };
	struct cw_engine *engine =
		question.base ? cw_engine_new(question.base, cw_pin_podman.engine->socket,
					      on_answer, &question)
			      : NULL;

	if (engine && event_base_loopexit(question.base, CW_TIMEVAL(PATIENCE_NS)) == 0) {
		cw_engine_get(engine, path);
		(void)event_base_dispatch(question.base);
	}
	cw_engine_free(&engine);
	if (question.base)
		event_base_free(question.base);
	return question.answer;
}

static bool is_name(const char *text)
{
	return *text && strlen(text) <= 200 && !text[strspn(text, NAME_CHARACTERS)];
}

/* The "create" event has the name and a container's labels, and reading it takes no lock. */
static json_t *ask_for_creation(const char *type, const char *id)
{
	char path[CW_NAME_SIZE];

	snprintf(path, sizeof(path),
		 "/events?stream=false&since=1h&filters=%%7B%%22event%%22:[%%22create%%22],"
		 "%%22%s%%22:[%%22%.64s%%22]%%7D",
		 type, id);
	return is_name(id) ? ask(path) : NULL;
}

json_t *cw_hook_describe(const char *id)
{
	json_auto_t *event = ask_for_creation("container", id), *container = NULL, *image = NULL;
	char path[CW_NAME_SIZE];
	json_t *attributes;

	attributes = cw_json_at(event, "Actor", "Attributes");
	container = json_pack("{ss s[s+] sO ss}", "Id", id, "Names", "/",
			      cw_json_text(attributes, "name"), "Labels", attributes, "ImageID",
			      cw_json_text(event, "from"));
	if (!cw_container_asks_for_cpus(container) || !is_name(cw_json_text(event, "from")))
		return CW_TAKE_PTR(container);

	snprintf(path, sizeof(path), "/images/%.200s/json", cw_json_text(event, "from"));
	image = ask(path);
	if (!image || json_object_set_new(container, "ImageLabels", cw_image_labels(image)) < 0)
		return NULL;
	return CW_TAKE_PTR(container);
}

json_t *cw_hook_describe_pod(json_t *container)
{
	const char *id = cw_json_text(container, "Labels", "podId");
	json_auto_t *event = NULL;

	if (!cw_is_infra_name(cw_json_text(container, "Labels", "name")))
		return NULL;
	event = ask_for_creation("pod", id);
	return event ? json_pack("{ss s[s+] sO sO sO*}", "Id", id, "Names", "/",
				 cw_json_text(event, "Actor", "Attributes", "name"), "Labels",
				 cw_json_at(container, "Labels"), "ImageID",
				 cw_json_at(container, "ImageID"), "ImageLabels",
				 cw_json_at(container, "ImageLabels"))
		     : NULL;
}
