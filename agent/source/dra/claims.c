#include "source/dra/claims.h"

#include <string.h>

#include "base/json.h"
#include "base/store.h"

/* docs/dev/formats.md describes the format. */
#define FILE_NAME "claims.json"
#define VERSION 1

int cw_claims_add(struct cw_claims *claims, const struct cw_claim_part *parts, size_t count)
{
	struct cw_claims_entry *larger =
		reallocarray(claims->each, claims->count + count + 1, sizeof(*larger));

	if (!larger)
		return -ENOMEM;
	claims->each = larger;
	for (size_t i = 0; i < count; i++)
		larger[claims->count++] = (struct cw_claims_entry){ .part = parts[i] };
	claims->is_unsaved |= count > 0;
	return 0;
}

bool cw_claims_has(const struct cw_claims *claims, const struct cw_claim_part *part)
{
	cw_claims_foreach(entry, claims)
		if (strcmp(entry->part.claim_uid, part->claim_uid) == 0 &&
		    strcmp(entry->part.owner.pod_uid, part->owner.pod_uid) == 0)
			return true;
	return false;
}

void cw_claims_drop(struct cw_claims *claims, const char *pod_uid, const char *claim_uid)
{
	size_t kept = 0;

	cw_claims_foreach(entry, claims)
		if (strcmp(entry->part.owner.pod_uid, pod_uid) != 0 ||
		    (claim_uid && strcmp(entry->part.claim_uid, claim_uid) != 0))
			claims->each[kept++] = *entry;
	claims->is_unsaved |= CW_TAKE(claims->count, kept) != kept;
}

struct cw_node_counts cw_claims_counts(const struct cw_claims *claims, const char *pod_uid,
				       const char *container)
{
	struct cw_node_counts counts = { 0 };

	for (size_t i = 0; claims && i < claims->count; i++) {
		const struct cw_claim_part *part = &claims->each[i].part;

		if (strcmp(part->owner.pod_uid, pod_uid) == 0 &&
		    strcmp(part->owner.name, container) == 0)
			cw_claim_part_add(part, &counts);
	}
	return counts;
}

const char *cw_claims_sole_uid(const struct cw_claims *claims, const struct cw_identity *owner)
{
	const char *uid = NULL;

	for (size_t i = 0; claims && i < claims->count; i++) {
		const struct cw_claim_part *part = &claims->each[i].part;

		if (!cw_identity_is_same_owner(&part->owner, owner))
			continue;
		if (uid && strcmp(uid, part->claim_uid) != 0)
			return NULL;
		uid = part->claim_uid;
	}
	return uid;
}

static json_t *encode(const struct cw_claims *claims)
{
	json_auto_t *list = json_array();

	cw_claims_foreach(entry, claims) {
		const struct cw_claim_part *part = &entry->part;
		json_t *object =
			json_pack("{ss ss ss ss ss ss sb si si sb}", "claim_uid", part->claim_uid,
				  "pod_uid", part->owner.pod_uid, "namespace",
				  part->owner.namespace, "pod", part->owner.pod, "container",
				  part->owner.name, "kind", cw_container_kind_name(part->kind),
				  "guaranteed", part->is_guaranteed, "node", part->node, "count",
				  part->count, "prepared", !entry->is_unprepared);

		if (json_array_append_new(list, object) < 0)
			return NULL;
	}
	return json_pack("{si sO}", "version", VERSION, "shares", list);
}

static bool decode(const json_t *object, struct cw_claim_part *part)
{
	json_int_t node = json_integer_value(cw_json_at(object, "node"));
	json_int_t count = json_integer_value(cw_json_at(object, "count"));

	*part = (struct cw_claim_part){
		.is_guaranteed = json_is_true(cw_json_at(object, "guaranteed")),
		.node = (int)node,
		.count = (int)count,
	};
	return node >= 0 && node < CW_MAX_NODES && count > 0 && count <= CW_MAX_CPUS &&
	       cw_container_kind_parse(cw_json_text(object, "kind"), &part->kind) &&
	       cw_text_copy(part->claim_uid, CW_NAME_SIZE, cw_json_text(object, "claim_uid")) &&
	       cw_text_copy(part->owner.pod_uid, CW_NAME_SIZE, cw_json_text(object, "pod_uid")) &&
	       cw_text_copy(part->owner.namespace, CW_NAME_SIZE,
			    cw_json_text(object, "namespace")) &&
	       cw_text_copy(part->owner.pod, CW_NAME_SIZE, cw_json_text(object, "pod")) &&
	       cw_text_copy(part->owner.name, CW_NAME_SIZE, cw_json_text(object, "container"));
}

int cw_claims_load(struct cw_claims *claims, struct cw_error *error)
{
	json_auto_t *record = NULL;
	int r = cw_store_read(claims->data_dir, FILE_NAME, VERSION, &record, error);
	const json_t *object;
	size_t i;

	json_array_foreach(cw_json_at(record, "shares"), i, object) {
		struct cw_claim_part part;

		if (!decode(object, &part)) {
			r = cw_fail(error, -EBADMSG,
				    "cannot use %s/" FILE_NAME ": share %zu is malformed",
				    claims->data_dir, i + 1);
			break;
		}
		if (cw_claims_add(claims, &part, 1) < 0)
			return cw_fail_oom(error);
		claims->each[i].is_unprepared = !json_is_true(cw_json_at(object, "prepared"));
	}
	claims->is_unsaved = false;
	if (r < 0 && r != -ENOENT)
		return cw_fail(error, r,
			       "%s; mend it, or move it away and delete the pods with claims",
			       error->message);
	return 0;
}

int cw_claims_remove_record(const char *data_dir, struct cw_error *error)
{
	return cw_store_remove(data_dir, FILE_NAME, error);
}

int cw_claims_save(struct cw_claims *claims, struct cw_error *error)
{
	json_auto_t *record = NULL;
	int r;

	if (!claims->is_unsaved && (!claims->count || cw_store_exists(claims->data_dir, FILE_NAME)))
		return 0;
	if (claims->count) {
		record = encode(claims);
		r = cw_store_write(claims->data_dir, FILE_NAME, record, error);
	} else {
		r = cw_claims_remove_record(claims->data_dir, error);
	}
	claims->is_unsaved = r < 0;
	return r;
}

void cw_claims_clear(struct cw_claims *claims)
{
	cw_free(&claims->each);
	claims->count = 0;
}
