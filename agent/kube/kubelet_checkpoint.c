/*
 * The file has no version field. Some versions differ in their keys, and the others only in their
 * checksum. That checksum is not of the JSON but of Go's debug print of kubelet's struct, which we
 * reproduce. V4 keeps its content in a JSON string, `data`, and so needs none of that.
 */
#include "kube/kubelet_checkpoint.h"

#include <fcntl.h>
#include <jansson.h>
#include <string.h>

#include "base/file.h"
#include "base/json.h"

#define MAX_FILE_MIB 4
#define MAX_ASSIGNMENTS 16384
#define FNV_OFFSET 2166136261U
#define FNV_PRIME 16777619U

struct stored {
	const char *policy, *shared;
	json_t *entries, *pod_entries, *promised, *baselines; /* NULL where absent */
	json_int_t checksum;
};

static void hash_text(uint32_t *hash, const char *text)
{
	for (; *text; text++)
		*hash = (*hash ^ (unsigned char)*text) * FNV_PRIME;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int hash_map(uint32_t *hash, json_t *map, int (*hash_value)(uint32_t *, json_t *))
{
	CW_AUTO_FREE const char **keys = calloc(json_object_size(map) + 1, sizeof(*keys));
	size_t count = 0;
	int r = 0;

	if (!keys)
		return -ENOMEM;
	for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
		keys[count++] = json_object_iter_key(at);
	qsort(keys, count, sizeof(*keys), by_text);

	hash_text(hash, "map[");
	for (size_t i = 0; r == 0 && i < count; i++) {
		hash_text(hash, i ? " " : "");
		hash_text(hash, keys[i]);
		hash_text(hash, ":");
		r = hash_value(hash, json_object_get(map, keys[i]));
	}
	hash_text(hash, "]");
	return r;
}

static int hash_entry(uint32_t *hash, json_t *entry)
{
	if (!json_is_string(entry))
		return hash_map(hash, entry, hash_entry);
	hash_text(hash, json_string_value(entry));
	return 0;
}

static int hash_pod_entry(uint32_t *hash, json_t *entry)
{
	struct cw_cpuset cpus = { 0 };
	const char *separator = "";

	/* A malformed list is reported when it is read. */
	(void)cw_json_to_cpuset(json_object_get(entry, "cpuSet"), &cpus);
	hash_text(hash, "{CPUSet:(cpuset.CPUSet){elems:(map[int]struct {})map[");
	cw_cpuset_foreach(cpu, &cpus) {
		char item[32];

		snprintf(item, sizeof(item), "%s%d:{}", separator, cpu);
		hash_text(hash, item);
		separator = " ";
	}
	hash_text(hash, "]}}");
	return 0;
}

static int compute_checksum(const struct stored *stored, int version, uint32_t *hash)
{
	int r;

	*hash = FNV_OFFSET;
	hash_text(hash, "(*state.CPUManagerCheckpoint){PolicyName:(string)");
	hash_text(hash, stored->policy);
	hash_text(hash, " DefaultCPUSet:(string)");
	hash_text(hash, stored->shared);
	hash_text(hash, version == 1 ? " Entries:(map[string]string)"
				     : " Entries:(map[string]map[string]string)");
	r = hash_map(hash, stored->entries, hash_entry);
	if (r == 0 && version == 3) {
		hash_text(hash, " PodEntries:(state.PodCPUAssignments)");
		r = hash_map(hash, stored->pod_entries, hash_pod_entry);
	}
	hash_text(hash, " Checksum:(checksum.Checksum)0}");
	return r;
}

static int refuse_v1(struct cw_error *error)
{
	return cw_fail(error, -EINVAL,
		       "a V1 checkpoint, which names containers by id; only V2 to V4 are read, so "
		       "let a current kubelet rewrite it");
}

static int refuse_checksum(struct cw_error *error)
{
	return cw_fail(error, -EINVAL,
		       "the checksum does not match, so the file was edited or damaged; use it as "
		       "kubelet wrote it");
}

static int verify(const struct stored *stored, bool *verified, struct cw_error *error)
{
	/*
	 * The checksum of the form with `promised` is unpublished, and kubelet skips a V2 checksum
	 * of 0.
	 */
	*verified = !stored->promised && (stored->checksum != 0 || stored->pod_entries);
	if (!*verified)
		return 0;

	for (int version = 3; version >= (stored->pod_entries ? 3 : 1); version--) {
		uint32_t hash;

		if (compute_checksum(stored, version, &hash) < 0)
			return cw_fail_oom(error);
		if (hash == stored->checksum)
			return version == 1 ? refuse_v1(error) : 0;
	}
	return refuse_checksum(error);
}

static int refuse_form(const char *reason, struct cw_error *error)
{
	return cw_fail(error, -EINVAL,
		       "an unknown form of cpu_manager_state (%s); only V2 to V4 are read", reason);
}

static int check_maps(const struct stored *stored, struct cw_error *error)
{
	json_t *maps[] = { stored->entries, stored->pod_entries, stored->promised,
			   stored->baselines };

	for (size_t i = 0; i < CW_ARRAY_SIZE(maps); i++)
		if (maps[i] && !json_is_object(maps[i]) && !json_is_null(maps[i]))
			return refuse_form(
				"entries, podEntries, promised and baselines must be maps", error);
	if (json_is_string(json_object_iter_value(json_object_iter(stored->entries))))
		return refuse_v1(error);
	return 0;
}

static int unpack(json_t *root, struct stored *stored, bool *verified, struct cw_error *error)
{
	json_error_t problem;

	if (json_unpack_ex(root, &problem, JSON_STRICT, "{s:s, s:s, s?o, s?o, s?o, s:I}",
			   "policyName", &stored->policy, "defaultCpuSet", &stored->shared,
			   "entries", &stored->entries, "podEntries", &stored->pod_entries,
			   "promised", &stored->promised, "checksum", &stored->checksum) < 0)
		return refuse_form(problem.text, error);
	return check_maps(stored, error) ?: verify(stored, verified, error);
}

/* The keys beside `data` are for older kubelets. Unknown keys within `data` are allowed in V4. */
static int unpack_v4(json_t *root, json_t **data, struct stored *stored, struct cw_error *error)
{
	uint32_t hash = FNV_OFFSET;
	json_error_t problem;
	const char *text;
	int r;

	if (json_unpack_ex(root, &problem, 0, "{s:s, s:I}", "data", &text, "dataChecksum",
			   &stored->checksum) < 0)
		return refuse_form(problem.text, error);
	hash_text(&hash, "(string)");
	hash_text(&hash, text);
	if (hash != stored->checksum)
		return refuse_checksum(error);

	r = cw_json_parse(text, strlen(text), JSON_REJECT_DUPLICATES, data, &problem);
	if (r == -ENOMEM)
		return cw_fail_oom(error);
	if (r < 0 || json_unpack_ex(*data, &problem, 0, "{s:s, s:s, s?o, s?o, s?o}", "policyName",
				    &stored->policy, "defaultCpuSet", &stored->shared, "entries",
				    &stored->entries, "podEntries", &stored->pod_entries,
				    "baselines", &stored->baselines) < 0)
		return refuse_form(problem.text, error);
	return check_maps(stored, error);
}

static int add_assignment(struct cw_kubelet_checkpoint *checkpoint, const char *pod_uid,
			  const char *container, const struct cw_cpuset *cpus,
			  const struct cw_cpuset *promised, struct cw_error *error)
{
	struct cw_assignment *added = &checkpoint->assignments[checkpoint->count++];

	*added = (struct cw_assignment){ .cpus = *cpus, .promised = *promised };
	if (!cw_text_copy(added->pod_uid, sizeof(added->pod_uid), pod_uid) ||
	    !cw_text_copy(added->container, sizeof(added->container), container))
		return cw_fail(error, -EINVAL, "a name is longer than %d bytes", CW_NAME_SIZE - 1);
	if (cw_cpuset_overlaps(cpus, &checkpoint->shared))
		return cw_fail(error, -EINVAL,
			       "container %s of pod %s has CPUs %s, which overlap defaultCpuSet",
			       container, pod_uid, CW_CPULIST(cpus));
	return 0;
}

static int read_containers(const struct stored *stored, const char *pod_uid, json_t *containers,
			   struct cw_kubelet_checkpoint *checkpoint, struct cw_error *error)
{
	const char *name;
	json_t *list;

	if (!json_is_object(containers))
		return cw_fail(error, -EINVAL, "the entry of pod %s is not a map", pod_uid);
	json_object_foreach(containers, name, list) {
		const json_t *promise = cw_json_at(stored->baselines, pod_uid, name, "baseline")
						?: cw_json_at(stored->promised, pod_uid, name);
		struct cw_cpuset cpus, promised;
		int r;

		if (cw_json_to_cpuset(list, &cpus) < 0 ||
		    cw_json_to_cpuset(promise ?: list, &promised) < 0 ||
		    cw_cpuset_is_empty(&promised))
			return cw_fail(error, -EINVAL, "container %s of pod %s has a bad CPU list",
				       name, pod_uid);
		if (!cw_cpuset_is_subset(&promised, &cpus))
			return cw_fail(error, -EINVAL,
				       "container %s of pod %s was promised CPUs %s but has %s",
				       name, pod_uid, CW_CPULIST(&promised), CW_CPULIST(&cpus));
		r = add_assignment(checkpoint, pod_uid, name, &cpus, &promised, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int read_pod_remainder(const char *pod_uid, json_t *entry,
			      struct cw_kubelet_checkpoint *checkpoint, struct cw_error *error)
{
	struct cw_cpuset rest;

	if (cw_json_to_cpuset(json_object_get(entry, "cpuSet"), &rest) < 0)
		return cw_fail(error, -EINVAL, "pod %s has a bad CPU list in podEntries", pod_uid);
	for (size_t i = 0; i < checkpoint->count; i++) {
		struct cw_assignment *each = &checkpoint->assignments[i];

		if (strcmp(each->pod_uid, pod_uid) != 0)
			continue;
		rest = cw_cpuset_minus(&rest, &each->cpus);
		each->is_pod_level = true;
	}
	if (cw_cpuset_is_empty(&rest))
		return 0;
	return add_assignment(checkpoint, pod_uid, CW_POD_REMAINDER, &rest, &rest, error);
}

static int read_assignments(const struct stored *stored, struct cw_kubelet_checkpoint *checkpoint,
			    struct cw_error *error)
{
	size_t room = json_object_size(stored->pod_entries);
	const char *pod_uid;
	json_t *entry;
	int r = 0;

	json_object_foreach(stored->entries, pod_uid, entry)
		room += json_object_size(entry);
	if (room > MAX_ASSIGNMENTS)
		return cw_fail(error, -EINVAL, "more than %d entries", MAX_ASSIGNMENTS);
	checkpoint->assignments = calloc(room + 1, sizeof(*checkpoint->assignments));
	if (!checkpoint->assignments)
		return cw_fail_oom(error);

	json_object_foreach(stored->entries, pod_uid, entry)
		if (r == 0)
			r = read_containers(stored, pod_uid, entry, checkpoint, error);
	json_object_foreach(stored->pod_entries, pod_uid, entry)
		if (r == 0)
			r = read_pod_remainder(pod_uid, entry, checkpoint, error);
	return r;
}

static int interpret(json_t *root, struct cw_kubelet_checkpoint *checkpoint, struct cw_error *error)
{
	struct cw_policy_config named = { 0 };
	struct stored stored = { 0 };
	json_auto_t *data = NULL;
	int r;

	checkpoint->verified = true;
	r = json_object_get(root, "dataChecksum")
		    ? unpack_v4(root, &data, &stored, error)
		    : unpack(root, &stored, &checkpoint->verified, error);
	if (r == 0)
		r = cw_config_set_cpu_policy(&named, stored.policy, error);
	if (r < 0)
		return r;
	checkpoint->policy = named.cpu_policy;
	if (cw_cpuset_parse(stored.shared, &checkpoint->shared) < 0)
		return cw_fail(error, -EINVAL, "defaultCpuSet '%s' is not a list of CPUs below %d",
			       stored.shared, CW_MAX_CPUS);
	return read_assignments(&stored, checkpoint, error);
}

static int read_with(cw_file_reader *reader, const char *path,
		     struct cw_kubelet_checkpoint *checkpoint, struct cw_error *error)
{
	struct cw_kubelet_checkpoint found = { 0 };
	CW_AUTO_FREE char *text = NULL;
	json_auto_t *root = NULL;
	json_error_t problem;
	size_t size;
	int r;

	r = reader(AT_FDCWD, path, (size_t)MAX_FILE_MIB << 20, &text, &size);
	if (r == -EFBIG)
		return cw_fail(error, r, "%s: larger than %d MiB, so not a cpu_manager_state", path,
			       MAX_FILE_MIB);
	if (r < 0)
		return cw_fail(error, r, "cannot read %s: %s", path, strerror(-r));
	r = cw_json_parse(text, size, JSON_REJECT_DUPLICATES, &root, &problem);
	if (r == -ENOMEM)
		return cw_fail_oom(error);
	if (r < 0)
		return cw_fail(
			error, -EINVAL,
			"%s:%d: not valid JSON (%s); use cpu_manager_state as kubelet wrote it",
			path, problem.line, problem.text);
	r = interpret(root, &found, error);
	if (r < 0) {
		cw_kubelet_checkpoint_clear(&found);
		return cw_fail(error, r, "%s: %s", path, error->message);
	}
	*checkpoint = found;
	return 0;
}

int cw_kubelet_checkpoint_read(const char *path, struct cw_kubelet_checkpoint *checkpoint,
			       struct cw_error *error)
{
	return read_with(cw_file_read, path, checkpoint, error);
}

int cw_kubelet_checkpoint_read_argument(const char *path, struct cw_kubelet_checkpoint *checkpoint,
					struct cw_error *error)
{
	return read_with(cw_file_read_argument, path, checkpoint, error);
}

void cw_kubelet_checkpoint_clear(struct cw_kubelet_checkpoint *checkpoint)
{
	free(checkpoint->assignments);
	*checkpoint = (struct cw_kubelet_checkpoint){ 0 };
}

static json_t *compose_entries(const struct cw_kubelet_checkpoint *checkpoint)
{
	json_auto_t *entries = json_object();

	for (size_t i = 0; i < checkpoint->count; i++) {
		const struct cw_assignment *each = &checkpoint->assignments[i];

		if (!json_object_get(entries, each->pod_uid))
			(void)json_object_set_new(entries, each->pod_uid, json_object());
		if (json_object_set_new(json_object_get(entries, each->pod_uid), each->container,
					cw_json_from_cpuset(&each->cpus)) < 0)
			return NULL;
	}
	return CW_TAKE_PTR(entries);
}

int cw_kubelet_checkpoint_compose(const struct cw_kubelet_checkpoint *checkpoint,
				  const struct cw_ledger *ledger, json_t **file,
				  struct cw_error *error)
{
	struct cw_cpuset shared = cw_ledger_topology(ledger)->online;
	struct cw_cpuset reserved = cw_ledger_reservation(ledger);
	json_auto_t *entries = compose_entries(checkpoint);
	struct stored stored = { "static", .entries = entries };
	struct cw_cpulist list;
	uint32_t hash;

	for (size_t i = 0; i < checkpoint->count; i++)
		shared = cw_cpuset_minus(&shared, &checkpoint->assignments[i].cpus);
	if (!cw_cpuset_is_subset(&reserved, &shared))
		return cw_fail(error, -EBUSY,
			       "kubelet would refuse it, because a container still has some of the "
			       "reserved CPUs %s; delete that pod first",
			       CW_CPULIST(&reserved));
	if (cw_ledger_config(ledger)->strict_cpu_reservation)
		shared = cw_cpuset_minus(&shared, &reserved);
	if (cw_cpuset_is_empty(&shared))
		return cw_fail(error, -EBUSY,
			       "kubelet would refuse it, because no CPU is left to share; delete a "
			       "pod that has exclusive CPUs first");
	(void)cw_cpuset_format(&shared, &list);
	stored.shared = list.text;
	if (!entries || compute_checksum(&stored, 2, &hash) < 0)
		return cw_fail_oom(error);
	*file = json_pack("{ss ss sO sI}", "policyName", stored.policy, "defaultCpuSet",
			  stored.shared, "entries", entries, "checksum", (json_int_t)hash);
	return *file ? 0 : cw_fail_oom(error);
}
