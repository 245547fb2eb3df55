#include "gate/rules.h"

#include <string.h>

#include "base/json.h"
#include "base/selector.h"
#include "source/bundle.h"
#include "source/nri_plugin.h"

/* Kubelet overwrites this annotation of every pod. It says "api" unless the pod is static. */
#define SOURCE_ANNOTATION "kubernetes.io/config.source"
#define NAME_LABEL "app.kubernetes.io/name"

static json_t *encode_trees(const struct cw_trees *trees)
{
	json_auto_t *list = json_array();

	cw_trees_foreach(tree, trees)
		if (tree->is_kubelets &&
		    json_array_append_new(list, json_pack("{ss sb}", "top", tree->top, "systemd",
							  tree->driver == CW_DRIVER_SYSTEMD)) < 0)
			return NULL;
	return CW_TAKE_PTR(list);
}

static json_t *encode_claims(const struct cw_claims *claims)
{
	json_auto_t *list = json_array();

	cw_claims_foreach(entry, claims)
		if (json_array_append_new(list,
					  json_pack("{ss ss}", "pod_uid", entry->part.owner.pod_uid,
						    "container", entry->part.owner.name)) < 0)
			return NULL;
	return CW_TAKE_PTR(list);
}

json_t *cw_gate_rules_encode(const struct cw_gate_rules *rules)
{
	return json_pack("{si ss ss? so ss? ss ss? ss? so}", "version", CW_GATE_RULES_VERSION,
			 "agent", rules->agent, "node", rules->node_name, "trees",
			 encode_trees(rules->trees), "runtime_state_dir", rules->runtime_state_dir,
			 "reserved_namespaces", rules->reserved_namespaces, "exclusive_namespaces",
			 rules->exclusive_namespaces, "exclusive_selector",
			 rules->exclusive_selector, "claims", encode_claims(rules->claims));
}

static const char *text_or_null(const json_t *rules, const char *key)
{
	return json_string_value(cw_json_at(rules, key));
}

static bool is_answered(const struct cw_nri_container *container)
{
	const char *mark = cw_nri_container_annotation(container, CW_LEFT_ALONE_ANNOTATION);

	/* The agent, a static kubelet or the runtime has chosen these CPUs. */
	return *container->resources.cpus || (mark && strcmp(mark, container->id) == 0);
}

/*
 * A node must be able to boot without the agent, so static pods, the agent's own pod and the
 * reserved namespaces are exempt. Any pod can copy the agent's label, but harms only itself.
 */
static bool is_exempt(const json_t *rules, const struct cw_nri_pod *pod)
{
	return strcmp(cw_nri_pod_annotation(pod, SOURCE_ANNOTATION) ?: "api", "api") != 0 ||
	       strcmp(cw_nri_pod_label(pod, NAME_LABEL) ?: "", "cpuwarden") == 0 ||
	       cw_text_has_word(cw_json_text(rules, "reserved_namespaces"), pod->namespace);
}

static bool find_pod(const json_t *rules, const struct cw_nri_container *container,
		     struct cw_pod_path *pod)
{
	char path[CW_CGROUP_PATH_SIZE];
	const json_t *tree;
	size_t i;

	if (cw_nri_cgroup_path(container->cgroups_path, path, sizeof(path)) < 0)
		return false;
	json_array_foreach(cw_json_at(rules, "trees"), i, tree)
		if (cw_driver_parse(json_is_true(cw_json_at(tree, "systemd")) ? CW_DRIVER_SYSTEMD
									      : CW_DRIVER_CGROUPFS,
				    cw_json_text(tree, "top"), path, pod))
			return true;
	return false;
}

static bool has_claim(const json_t *rules, const char *pod_uid, const char *container)
{
	const json_t *claim;
	size_t i;

	json_array_foreach(cw_json_at(rules, "claims"), i, claim)
		if (strcmp(cw_json_text(claim, "pod_uid"), pod_uid) == 0 &&
		    strcmp(cw_json_text(claim, "container"), container) == 0)
			return true;
	return false;
}

static bool asks_for_cpus(enum cw_qos qos, const struct cw_nri_resources *resources)
{
	const struct cw_container_spec container = { .cpu_milli = cw_nri_request(resources) };

	return cw_pod_demand(&(struct cw_pod_spec){ .qos = qos }, &container) > 0;
}

static const char *label_of(const void *pod, const char *key)
{
	return cw_nri_pod_label(pod, key);
}

static bool is_eligible(const json_t *rules, const struct cw_nri_pod *pod)
{
	const char *namespaces = text_or_null(rules, "exclusive_namespaces");
	CW_AUTO(cw_selector_free) struct cw_selector *selector = NULL;

	return (!namespaces || cw_text_has_word(namespaces, pod->namespace)) &&
	       cw_selector_parse(cw_json_text(rules, "exclusive_selector"), &selector,
				 &(struct cw_error){ "" }) == 0 &&
	       cw_selector_matches(selector, label_of, pod);
}

bool cw_gate_holds(const json_t *rules, const struct cw_nri_container *container)
{
	const struct cw_nri_pod *pod = container->pod;
	struct cw_pod_path path;

	if (is_answered(container) || is_exempt(rules, pod) || !find_pod(rules, container, &path))
		return false;
	if (has_claim(rules, path.pod_uid, container->name))
		return true;
	return asks_for_cpus(path.qos, &container->resources) && is_eligible(rules, pod) &&
	       !cw_runtime_is_sandboxing(pod->runtime_handler) &&
	       !cw_bundle_is_sandboxed(text_or_null(rules, "runtime_state_dir"), pod->id);
}

struct cw_error cw_gate_explain(const json_t *rules, const char *rules_path)
{
	struct cw_error text;

	cw_error_format(
		&text,
		"cpuwarden: this container waits for its exclusive CPUs, because the agent on "
		"%.253s is away or paused. To start it without them, lift the gate: set Helm's "
		"gate=false, or if no agent can run, delete %.250s on that node",
		text_or_null(rules, "node") ?: "its node", rules_path);
	return text;
}
