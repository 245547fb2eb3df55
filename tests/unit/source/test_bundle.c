#include "support/scratch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "source/bundle.h"

#define CONTAINERD "state/io.containerd.runtime.v2.task/k8s.io/c0ffee/config.json"
#define CRIO "state/overlay-containers/c0ffee/userdata/config.json"

/* The JSON here has single quotes, to be readable. */
#define CONTAINERD_POD                                                                             \
	"'io.kubernetes.cri.sandbox-namespace': 'shop', 'io.kubernetes.cri.sandbox-name': 'db-0'"
#define CONTAINERD_MAIN CONTAINERD_POD ", 'io.kubernetes.cri.container-name': 'main'"
#define CRIO_POD "'io.kubernetes.pod.namespace': 'shop', 'io.kubernetes.pod.name': 'db-0'"
#define CRIO_MAIN CRIO_POD ", 'io.kubernetes.container.name': 'main'"
#define TWO_CPUS "'linux': {'resources': {'cpu': {'shares': 2048}}}"
#define BOUNDING(list) "'process': {'capabilities': {'bounding': [" list "]}}"

static struct cw_runtime_signs signs; /* of the last bundle */

static void write_bundle(const char *path, const char *annotations, const char *rest)
{
	char text[2048];

	snprintf(text, sizeof(text), "{'annotations': {%s}, %s}", annotations, rest);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	scratch_write(path, text);
}

static struct cw_container_info read_bundle(const char *path, const char *annotations,
					    const char *rest)
{
	struct cw_container_info info = { .identity.pod_uid = "from-the-path" };
	char spent[] = "spent-XXXXXX";

	write_bundle(path, annotations, rest);
	signs = (struct cw_runtime_signs){ 0 };
	assert_int_equal(cw_bundle_read("state", "c0ffee", &info, &signs), 0);
	assert_int_equal(rename("state", mkdtemp(spent)), 0);
	return info;
}

static void test_names_under_each_runtime(CW_UNUSED void **state)
{
	static const struct {
		const char *path, *annotations;
		bool is_pause;
	} rows[] = {
		{ CONTAINERD, CONTAINERD_MAIN, false },
		{ CRIO, CRIO_MAIN, false },
		{ CONTAINERD, CONTAINERD_POD ", 'io.kubernetes.cri.container-type': 'sandbox'",
		  true },
		{ CRIO, CRIO_POD ", 'io.kubernetes.cri-o.ContainerType': 'sandbox'", true },
		/* A pod can set the other runtime's keys. */
		{ CONTAINERD, CONTAINERD_MAIN ", 'io.kubernetes.pod.namespace': 'kube-system'",
		  false },
		{ CRIO, CRIO_MAIN ", 'io.kubernetes.cri.container-type': 'sandbox'", false },
		/* And these of its sandbox's. */
		{ CRIO,
		  CRIO_POD ", 'io.kubernetes.container.name': 'POD', "
			   "'io.kubernetes.cri-o.ContainerType': 'container'",
		  true },
		{ CONTAINERD, CONTAINERD_MAIN ", 'io.kubernetes.cri.container-type': 'sandbox'",
		  true },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++) {
		struct cw_container_info info =
			read_bundle(rows[i].path, rows[i].annotations, TWO_CPUS);

		assert_string_equal(CW_FULL_NAME(&info.identity),
				    rows[i].is_pause ? "shop/db-0/" CW_PAUSE_NAME
						     : "shop/db-0/main");
		assert_string_equal(info.identity.pod_uid, "from-the-path");
		assert_int_equal(signs.is_pause, rows[i].is_pause);
		assert_int_equal(info.demand.cpu_milli, rows[i].is_pause ? 0 : 2000);
	}
}

static void test_requests(CW_UNUSED void **state)
{
	static const struct {
		const char *spec;
		int64_t milli;
	} rows[] = {
		{ "'linux': {'resources': {'cpu': {'shares': 1536, 'quota': 400000}}}", 1500 },
		{ "'linux': {'resources': {'cpu': {'shares': 2}}}", 0 },
		{ "'linux': {}", 0 },
		{ TWO_CPUS ", 'process': {'rlimits': [{'hard': 18446744073709551615}]}", 2000 },
		{ TWO_CPUS ", 'process': {'env': ['A=\\u0000']}", 2000 },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_int_equal(
			read_bundle(CONTAINERD, CONTAINERD_MAIN, rows[i].spec).demand.cpu_milli,
			rows[i].milli);
}

static void test_privilege_takes_both_signs(CW_UNUSED void **state)
{
	static const struct {
		const char *spec;
		bool privileged;
	} rows[] = {
		{ BOUNDING("'CAP_CHOWN', 'CAP_SYS_ADMIN'"), true },
		{ BOUNDING("'CAP_SYS_ADMIN'") ", 'linux': {'maskedPaths': []}", true },
		{ BOUNDING("'CAP_SYS_ADMIN'") ", 'linux': {'maskedPaths': ['/proc/kcore']}",
		  false },
		{ BOUNDING("'CAP_CHOWN', null"), false },
		{ BOUNDING("'CAP_SYS_ADMIN'") ", 'linux': {'namespaces': [{'type': 'pid'}]}",
		  true },
		{ BOUNDING("'CAP_SYS_ADMIN'") ", 'linux': {'namespaces': [{}, {'type': 'user'}]}",
		  false },
	};

	for (size_t i = 0; i < CW_ARRAY_SIZE(rows); i++)
		assert_int_equal(
			read_bundle(CONTAINERD, CONTAINERD_MAIN, rows[i].spec).may_move_tasks,
			rows[i].privileged);
}

static void test_age_is_the_files(CW_UNUSED void **state)
{
	const struct timespec times[] = { { 1, 0 }, { 2000000000, 0 } };
	struct cw_container_info info = { 0 };

	write_bundle(CRIO, CRIO_MAIN, TWO_CPUS);
	assert_int_equal(utimensat(AT_FDCWD, CRIO, times, 0), 0);
	assert_int_equal(cw_bundle_read("state", "c0ffee", &info, &signs), 0);
	assert_int_equal(info.created, 2000000000 * CW_SECOND);
}

static void test_a_bad_bundle_names_nobody(CW_UNUSED void **state)
{
	struct cw_container_info info = { .identity.name = "c0ffee" };
	char long_name[1024];
	const char *const annotations[] = {
		"",
		CRIO_MAIN,
		CONTAINERD_MAIN ", 'cut",
		long_name,
		CONTAINERD_MAIN ", 'io.kubernetes.cri.sandbox-namespace': 'kube-system\\u0000x'",
	};

	snprintf(long_name, sizeof(long_name), "%s, 'io.kubernetes.cri.sandbox-name': '%0*d'",
		 CONTAINERD_MAIN, CW_NAME_SIZE, 0);
	assert_int_equal(cw_bundle_read("state", "c0ffee", &info, &signs), -ENOENT);
	for (size_t i = 0; i < CW_ARRAY_SIZE(annotations); i++) {
		write_bundle(CONTAINERD, annotations[i], TWO_CPUS);
		assert_int_equal(cw_bundle_read("state", "c0ffee", &info, &signs), -EBADMSG);
		assert_string_equal(CW_FULL_NAME(&info.identity), "//c0ffee");
		assert_int_equal(info.demand.cpu_milli, 0);
	}
}

static void test_an_endless_bundle_is_given_up(CW_UNUSED void **state)
{
	write_bundle(CONTAINERD, CONTAINERD_MAIN, TWO_CPUS);
	assert_int_equal(truncate(CONTAINERD, 1L << 40), 0);
	assert_int_equal(
		cw_bundle_read("state", "c0ffee", &(struct cw_container_info){ 0 }, &signs),
		-EFBIG);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_names_under_each_runtime),
		scratch_test(test_requests),
		scratch_test(test_privilege_takes_both_signs),
		scratch_test(test_age_is_the_files),
		scratch_test(test_a_bad_bundle_names_nobody),
		scratch_test(test_an_endless_bundle_is_given_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
