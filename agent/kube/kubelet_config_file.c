/* Finds kubelet's settings in the files of the tools that carry them. */
#include "kube/kubelet_config.h"

#include <string.h>

#include "kube/kubelet_config_args.h"
#include "kube/kubelet_config_keys.h"
#include "kube/performance_profile.h"

#define TALOS_RESERVED_CPU "50m"

static const struct form {
	const char *kind;   /* NULL if it has none */
	const char *holder; /* the path to the object that has `body` and `args` */
	const char *body;   /* the key of the configuration; empty for the holder itself */
	const char *args;   /* the key of kubelet's flags */
	bool is_talos;
} forms[] = {
	{ "KubeletConfiguration", "", .body = "" },
	{ "KubeletConfig", "spec", .body = "kubeletConfig" }, /* OpenShift */
	{ "PerformanceProfile", "", .body = "" },
	{ "NodeConfig", "spec.kubelet", .body = "config", .args = "flags" }, /* EKS */
	{ "ConfigMap", "data", .body = "kubelet" }, /* kubeadm, as YAML in a string */
	{ "InitConfiguration", "nodeRegistration", .args = "kubeletExtraArgs" },
	{ "JoinConfiguration", "nodeRegistration", .args = "kubeletExtraArgs" },
	{ "KubeletConfig", "", .body = "config", .args = "extraArgs", .is_talos = true },
	{ NULL, "machine.kubelet", .body = "extraConfig", .args = "extraArgs", .is_talos = true },
	{ NULL, "", .body = "kubeletconfig" }, /* kubelet's /configz */
};

/* What one file says. Either field may be absent. */
struct contents {
	struct cw_field body;
	struct cw_field args;
	bool is_talos;
};

static int unwrap(struct cw_field root, struct contents *found, struct cw_error *error)
{
	struct cw_field kind = cw_field_member(root, "kind");

	for (const struct form *form = forms; form < forms + CW_ARRAY_SIZE(forms); form++) {
		struct cw_field holder = cw_field_path(root, form->holder);
		const char *const keys[] = { form->body ?: "", form->args, NULL };

		if (form->kind ? !cw_field_is(kind, form->kind) : kind.value != NULL)
			continue;
		if (form->args && cw_field_check_spelling(holder, keys, error) < 0)
			return -EINVAL;
		*found = (struct contents){ .is_talos = form->is_talos };
		if (form->body)
			found->body = cw_field_path(holder, form->body);
		if (form->args)
			found->args = cw_field_member(holder, form->args);
		if (found->body.value || found->args.value)
			return 0;
	}
	*found = (struct contents){ 0 };
	if (kind.value)
		return 0;
	/* With no kind to go by, it is a configuration only if it has one of our keys. */
	if (!cw_kubelet_keys_find(root).value)
		return cw_kubelet_keys_check(root, error);
	found->body = root;
	return 0;
}

static int add_object(struct cw_field root, struct contents *contents, struct cw_error *error)
{
	struct contents found;
	int r = unwrap(root, &found, error);

	if (r < 0)
		return r;
	if (found.body.value && contents->body.value)
		return cw_field_fail(root, error,
				     "a second kubelet configuration; keep one to a file");
	/* Kubeadm's first node and those that join it can have different flags. */
	if (found.args.value && contents->args.value &&
	    !json_equal(found.args.value, contents->args.value))
		return cw_field_fail(found.args, error,
				     "a second set of kubelet's flags; keep the node's own");
	if (found.body.value)
		contents->body = found.body;
	if (found.args.value)
		contents->args = found.args;
	contents->is_talos |= found.is_talos;
	return 0;
}

static int add_objects(struct cw_field list, struct contents *contents, struct cw_error *error)
{
	int r = 0;

	for (size_t i = 0; r == 0 && i < json_array_size(list.value); i++) {
		struct cw_field object = cw_field_item(list, i);

		if (cw_field_is(cw_field_member(object, "kind"), "List"))
			r = add_objects(cw_field_member(object, "items"), contents, error);
		else
			r = add_object(object, contents, error);
	}
	return r;
}

static int find_contents(const struct cw_document *document, struct contents *contents,
			 struct cw_error *error)
{
	struct cw_field roots = cw_document_roots(document), first = cw_field_item(roots, 0);
	int r = add_objects(roots, contents, error);

	if (r < 0 || contents->body.value || contents->args.value)
		return r;
	return cw_field_fail(first, error,
			     "found %s, and no kubelet configuration; give a file with "
			     "'kind: KubeletConfiguration'",
			     cw_field_text(cw_field_member(first, "kind")) ?: "no kind");
}

static int read_body(struct cw_kubelet_config *config, struct cw_field body, struct cw_error *error)
{
	CW_AUTO(cw_document_free) struct cw_document *embedded = NULL;
	struct contents inner = { 0 };
	int r = 0;

	if (json_is_string(body.value)) {
		r = cw_document_parse_field(body, &embedded, error);
		if (r == 0)
			r = find_contents(embedded, &inner, error);
		body = inner.body;
	}
	if (r < 0)
		return r;
	if (cw_field_is(cw_field_member(body, "kind"), "PerformanceProfile"))
		return cw_performance_profile_read(config, body, error);
	r = cw_kubelet_keys_check(body, error);
	return r < 0 ? r : cw_kubelet_keys_read(config, body, error);
}

static int read_users_document(struct cw_kubelet_config *config, const struct cw_document *document,
			       struct cw_error *error)
{
	struct contents contents = { 0 };
	int r = find_contents(document, &contents, error);

	if (r == 0 && contents.body.value)
		r = read_body(config, contents.body, error);
	if (r == 0 && contents.is_talos && !config->settings[CW_KUBELET_SYSTEM_RESERVED])
		r = cw_kubelet_keys_imply(
			config, CW_KUBELET_SYSTEM_RESERVED, "cpu", TALOS_RESERVED_CPU,
			contents.body.value ? contents.body : contents.args, error);
	/* Kubelet's flags win over its file. */
	if (r == 0 && contents.args.value)
		r = cw_kubelet_args_read(config, contents.args, error);
	return r;
}

int cw_kubelet_config_read(struct cw_kubelet_config *config, const char *path,
			   enum cw_kubelet_file whose, struct cw_error *error)
{
	CW_AUTO(cw_document_free) struct cw_document *document = NULL;
	struct cw_field first;
	int r = whose == CW_FILE_AS_ARGUMENT ? cw_document_read_argument(path, &document, error)
					     : cw_document_read(path, &document, error);

	if (r < 0)
		return r;
	first = cw_field_item(cw_document_roots(document), 0);
	if (whose == CW_FILE_OF_KUBELET)
		return cw_kubelet_keys_read(config, first, error);
	if (!first.value)
		return cw_fail(error, -ENODATA, "%s is empty; give a KubeletConfiguration", path);
	config->has_users_file = true;
	return read_users_document(config, document, error);
}
