#include "kube/performance_profile.h"

#include "base/cpuset.h"
#include "base/log.h"
#include "base/quantity.h"
#include "kube/kubelet_config_keys.h"

#define WHOLE_CORES "full-pcpus-only"

static int check_spelling(struct cw_field spec, struct cw_error *error)
{
	static const char *const spec_keys[] = { "cpu", "numa", "workloadHints", NULL };
	static const char *const cpu_keys[] = { "reserved", "shared", "ovsDpdk", "offlined", NULL };
	static const char *const numa_keys[] = { "topologyPolicy", NULL };

	if (cw_field_check_spelling(spec, spec_keys, error) < 0 ||
	    cw_field_check_spelling(cw_field_member(spec, "cpu"), cpu_keys, error) < 0)
		return -EINVAL;
	return cw_field_check_spelling(cw_field_member(spec, "numa"), numa_keys, error);
}

/* Further keys of kubelet's, as JSON in an annotation. The profile's own fields win over them. */
static int read_snippet(struct cw_kubelet_config *config, struct cw_field profile,
			struct cw_error *error)
{
	struct cw_field annotations = cw_field_path(profile, "metadata.annotations");
	struct cw_field snippet = cw_field_member(annotations, "kubeletconfig.experimental");
	CW_AUTO(cw_document_free) struct cw_document *document = NULL;
	struct cw_field body;
	int r;

	if (!snippet.value)
		return 0;
	r = cw_document_parse_field(snippet, &document, error);
	if (r < 0)
		return r;
	body = cw_field_item(cw_document_roots(document), 0);
	r = cw_kubelet_keys_check(body, error);
	return r < 0 ? r : cw_kubelet_keys_read(config, body, error);
}

static int add_cpus(struct cw_cpuset *total, struct cw_field list, struct cw_error *error)
{
	const char *text = cw_field_text(list) ?: "";
	int r = cw_field_expect(list, JSON_STRING, error);
	struct cw_cpuset cpus;

	if (r < 0)
		return r;
	if (cw_cpuset_parse(text, &cpus) < 0)
		return cw_field_fail(list, error,
				     "%s: '%s' is not a list of CPUs below %d, such as 0-1,8",
				     list.name, text, CW_MAX_CPUS);
	*total = cw_cpuset_or(total, &cpus);
	return 0;
}

/*
 * The CPUs for Open vSwitch and the mixed CPUs are reserved too, so kubelet never gives them out.
 */
static int read_reservation(struct cw_kubelet_config *config, struct cw_field spec,
			    struct cw_error *error)
{
	const char *mixed = cw_field_text(cw_field_path(spec, "workloadHints.mixedCpus"));
	struct cw_field reserved = cw_field_path(spec, "cpu.reserved");
	struct cw_cpuset cpus = { 0 };
	bool has_mixed = false;

	if (!cw_field_text(reserved))
		return cw_field_fail(
			reserved, error,
			"this PerformanceProfile has no spec.cpu.reserved; give it one");
	(void)cw_boolean_parse(mixed ?: "", &has_mixed);
	if (add_cpus(&cpus, reserved, error) < 0 ||
	    add_cpus(&cpus, cw_field_path(spec, "cpu.ovsDpdk"), error) < 0 ||
	    (has_mixed && add_cpus(&cpus, cw_field_path(spec, "cpu.shared"), error) < 0))
		return -EINVAL;
	return cw_kubelet_keys_imply(config, CW_KUBELET_RESERVED_CPUS, "", CW_CPULIST(&cpus),
				     reserved, error);
}

static int read_alignment(struct cw_kubelet_config *config, struct cw_field policy,
			  struct cw_error *error)
{
	bool is_single = cw_field_is(policy, "single-numa-node");
	int r = cw_field_expect(policy, JSON_STRING, error);

	if (r == 0)
		r = cw_kubelet_keys_imply(config, CW_KUBELET_TOPOLOGY_POLICY, "",
					  cw_field_text(policy) ?: "best-effort", policy, error);
	if (r == 0 && (is_single || cw_field_is(policy, "restricted")))
		r = cw_kubelet_keys_imply(config, CW_KUBELET_MEMORY_POLICY, "", "Static", policy,
					  error);
	if (r == 0 && is_single &&
	    !cw_kubelet_config_entry(config, CW_KUBELET_CPU_OPTIONS, WHOLE_CORES))
		r = cw_kubelet_keys_imply(config, CW_KUBELET_CPU_OPTIONS, WHOLE_CORES, "true",
					  policy, error);
	return r;
}

static void warn_of_offlined(struct cw_field offlined)
{
	struct cw_error warning;

	if (!cw_field_text(offlined))
		return;
	cw_field_describe(offlined, &warning,
			  "CPUs %s are not taken offline here; the topology must be that of a node "
			  "that has this profile",
			  cw_field_text(offlined));
	cw_log_warning("%s", warning.message);
}

int cw_performance_profile_read(struct cw_kubelet_config *config, struct cw_field profile,
				struct cw_error *error)
{
	struct cw_field spec = cw_field_member(profile, "spec");
	int r = check_spelling(spec, error);

	if (r == 0)
		r = read_snippet(config, profile, error);
	if (r == 0)
		r = cw_kubelet_keys_imply(config, CW_KUBELET_CPU_POLICY, "", "static", spec, error);
	if (r == 0)
		r = cw_kubelet_keys_imply(config, CW_KUBELET_RECONCILE_PERIOD, "", "5s", spec,
					  error);
	if (r == 0)
		r = read_reservation(config, spec, error);
	if (r == 0)
		r = read_alignment(config, cw_field_path(spec, "numa.topologyPolicy"), error);
	if (r == 0)
		warn_of_offlined(cw_field_path(spec, "cpu.offlined"));
	return r;
}
