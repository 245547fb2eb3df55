#include "source/pin/libvirt.h"

#include <expat.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "base/host.h"
#include "base/text.h"

#define SIZE_LIMIT (16 * 1024 * 1024)

struct reader {
	struct cw_domain *domain;
	char path[256]; /* of the open elements, as "/domain/cpu" */
	int excess;     /* how many more elements are open than fit in `path` */
	char text[32];
	uint64_t memory_kib, huge_page_kib;
	bool has_domain;
};

static const char *attribute(const XML_Char **attributes, const char *name)
{
	for (; *attributes; attributes += 2)
		if (strcmp(attributes[0], name) == 0)
			return attributes[1];
	return "";
}

static int number(const char *text)
{
	long value = strtol(text, NULL, 10);

	return value > 0 && value < INT_MAX ? (int)value : 0;
}

/* libvirt's lists can also take CPUs out, as in "2-7,^4". */
static void add_cpus(const char *list, struct cw_cpuset *sum)
{
	CW_AUTO_FREE char *copy = strdup(list);
	struct cw_cpuset cpus = { 0 }, part;

	for (char *rest = copy, *item; (item = strsep(&rest, ","));)
		if (cw_cpuset_parse(item + (*item == '^'), &part) == 0)
			cpus = (*item == '^' ? cw_cpuset_minus : cw_cpuset_or)(&cpus, &part);
	*sum = cw_cpuset_or(sum, &cpus);
}

/* A running machine's file has the definition nested inside <domstatus>. */
static bool is_at(const struct reader *reader, const char *path)
{
	return !reader->excess &&
	       strcmp(cw_text_after(reader->path, "/domstatus") ?: reader->path, path) == 0;
}

/* libvirt writes its own files with every amount in KiB. */
static void take_element(struct reader *reader, const XML_Char **attributes)
{
	struct cw_domain *domain = reader->domain;
	struct cw_vm *vm = &domain->vm;

	if (is_at(reader, "")) {
		domain->pid = number(attribute(attributes, "pid"));
		domain->is_starting = strcmp(attribute(attributes, "reason"), "starting up") == 0;
	} else if (is_at(reader, "/domain")) {
		reader->has_domain = true;
		domain->id = number(attribute(attributes, "id"));
	} else if (is_at(reader, "/domain/vcpu")) {
		vm->vcpus = number(attribute(attributes, "current"));
		add_cpus(attribute(attributes, "cpuset"), &vm->cpuset);
	} else if (is_at(reader, "/domain/cputune/vcpupin")) {
		vm->pinned_vcpus++;
		add_cpus(attribute(attributes, "cpuset"), &vm->vcpu_pins);
	} else if (is_at(reader, "/domain/cputune/emulatorpin")) {
		add_cpus(attribute(attributes, "cpuset"), &vm->emulator_pin);
	} else if (is_at(reader, "/domain/cputune/iothreadpin")) {
		add_cpus(attribute(attributes, "cpuset"), &vm->iothread_pins);
	} else if (is_at(reader, "/domain/cpu/topology")) {
		vm->vcpus_per_core = number(attribute(attributes, "threads"));
	} else if (is_at(reader, "/domain/numatune")) {
		vm->binds_memory = true;
	} else if (is_at(reader, "/domain/memoryBacking/hugepages") ||
		   is_at(reader, "/domain/memoryBacking/hugepages/page")) {
		reader->huge_page_kib = (uint64_t)number(attribute(attributes, "size")) ?: 2048;
	}
}

static void on_start(void *context, const XML_Char *name, const XML_Char **attributes)
{
	struct reader *reader = context;
	size_t used = strlen(reader->path);

	if (reader->excess || used + 1 + strlen(name) >= sizeof(reader->path))
		reader->excess++;
	else
		snprintf(reader->path + used, sizeof(reader->path) - used, "/%s", name);
	reader->text[0] = '\0';
	take_element(reader, attributes);
}

static void on_text(void *context, const XML_Char *text, int length)
{
	struct reader *reader = context;
	size_t used = strlen(reader->text);

	snprintf(reader->text + used, sizeof(reader->text) - used, "%.*s", length, text);
}

static void on_end(void *context, CW_UNUSED const XML_Char *name)
{
	struct reader *reader = context;
	struct cw_vm *vm = &reader->domain->vm;

	if (is_at(reader, "/domain/vcpu"))
		vm->vcpus = vm->vcpus ?: number(reader->text);
	if (is_at(reader, "/domain/memory"))
		reader->memory_kib = strtoull(reader->text, NULL, 10);
	if (reader->excess)
		reader->excess--;
	else
		*strrchr(reader->path, '/') = '\0';
}

int cw_domain_parse(const char *xml, size_t size, struct cw_domain *domain, struct cw_error *error)
{
	XML_Parser parser = XML_ParserCreate(NULL);
	struct reader reader = { .domain = domain };
	int r = 0;

	if (!parser)
		return cw_fail_oom(error);
	*domain = (struct cw_domain){ 0 };
	XML_SetUserData(parser, &reader);
	XML_SetElementHandler(parser, on_start, on_end);
	XML_SetCharacterDataHandler(parser, on_text);
	if (XML_Parse(parser, xml, (int)size, true) != XML_STATUS_OK)
		r = cw_fail(error, -EBADMSG, "line %lu: %s", XML_GetCurrentLineNumber(parser),
			    XML_ErrorString(XML_GetErrorCode(parser)));
	else if (!reader.has_domain)
		r = cw_fail(error, -EBADMSG, "it defines no domain");
	XML_ParserFree(parser);
	domain->vm.memory.bytes[reader.huge_page_kib ? cw_page_kind_of(1024 * reader.huge_page_kib)
						     : CW_PAGES_ORDINARY] =
		1024 * reader.memory_kib;
	return r;
}

static int read_file(const char *folder, const char *name, struct cw_domain *domain,
		     struct cw_error *error)
{
	CW_AUTO_FREE char *xml = NULL;
	char path[PATH_MAX];
	size_t size;
	int r;

	snprintf(path, sizeof(path), "%s/%s.xml", folder, name);
	r = cw_file_read(AT_FDCWD, CW_HOST_PATH(path), SIZE_LIMIT, &xml, &size);
	if (r < 0)
		return cw_fail(error, r, "cannot read %.500s: %s", path, strerror(-r));
	r = cw_domain_parse(xml, size, domain, error);
	return r < 0 ? cw_fail(error, r, "cannot use %.500s: %s", path, error->message) : 0;
}

int cw_domain_read(const char *name, struct cw_domain *domain, struct cw_error *error)
{
	int r = read_file("/run/libvirt/qemu", name, domain, error);

	if (r == -ENOENT)
		r = read_file("/etc/libvirt/qemu", name, domain, error);
	if (r == -ENOENT)
		return cw_fail(error, r,
			       "libvirt has no QEMU machine %s; see 'virsh list --all', or on "
			       "Proxmox pin unit/VMID.scope",
			       name);
	return r;
}

bool cw_vm_equal(const struct cw_vm *a, const struct cw_vm *b)
{
	return a->vcpus == b->vcpus && a->vcpus_per_core == b->vcpus_per_core &&
	       a->pinned_vcpus == b->pinned_vcpus &&
	       cw_cpuset_equal(&a->vcpu_pins, &b->vcpu_pins) &&
	       cw_cpuset_equal(&a->cpuset, &b->cpuset) &&
	       cw_cpuset_equal(&a->emulator_pin, &b->emulator_pin) &&
	       cw_cpuset_equal(&a->iothread_pins, &b->iothread_pins) &&
	       memcmp(&a->memory, &b->memory, sizeof(a->memory)) == 0 &&
	       a->binds_memory == b->binds_memory;
}

/* The rest of the cgroup's name is the machine's, but truncated and with characters dropped. */
long cw_domain_id_of_cgroup(const char *path)
{
	const char *name = basename(path), *type = strrchr(name, '.') ?: "";
	const char *id = strcmp(type, ".scope") == 0 ? cw_text_after(name, "machine-qemu\\x2d")
			 : strcmp(type, ".libvirt-qemu") == 0 ? cw_text_after(name, "qemu-")
							      : NULL;

	return number(id ?: "");
}
