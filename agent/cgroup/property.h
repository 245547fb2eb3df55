/*
 * The table of cgroup properties: for each, the files to watch and how to undo it. `unpin` and
 * `uninstall` need no more. The columns that read and write are in enforce/property.h, under the
 * same ids. docs/dev/architecture.md says how to add a row.
 */
#pragma once

#include "cgroup/hierarchy.h"
#include "cgroup/undo.h"

/* In the order in which they are reconciled, and undone. */
enum cw_property_id {
	CW_PROPERTY_THREADS,   /* a priority from the agent must end before the cpuset widens */
	CW_PROPERTY_PARTITION, /* it overrides the cpuset */
	CW_PROPERTY_CPUSET,
	CW_PROPERTY_MEMS,  /* memory follows the CPUs */
	CW_PROPERTY_QUOTA, /* it is lifted only once the cpuset is right */
	CW_PROPERTY_COUNT,
};

enum cw_file_id {
	CW_FILE_PARTITION,
	CW_FILE_EXCLUSIVE,
	CW_FILE_CPUS,
	CW_FILE_CONTROLLERS,
	CW_FILE_SUBGROUP_CPUS,
	CW_FILE_SUBGROUP_CONTROLLERS,
	CW_FILE_MEMS,
	CW_FILE_QUOTA,
	CW_FILE_SUBGROUP_QUOTA,
	CW_FILE_COUNT,
};

/* A file of a container or of an ancestor through which a property can be changed. */
struct cw_property_file {
	const char *name;    /* relative to that cgroup's directory */
	const char *v1_name; /* NULL if it is the same */
	enum cw_property_id property;
};

/* A cgroup whose property is to be restored. */
struct cw_undo_site {
	const struct cw_hierarchy *hierarchy;
	const char *agent; /* see cgroup/partition.h; may be NULL */
	const char *path;
	int dir_fd;
	int fd; /* of the property's `file`; -1 if that is missing */
};

/* What a property was before we changed it. */
struct cw_undo_value {
	bool has_cpus;
	bool has_mems;
	bool has_quota;
	struct cw_cpuset cpus;
	struct cw_quota quota;
};

struct cw_property {
	const char *systemd_name; /* the unit setting that systemd writes back, or NULL */
	enum cw_controller controller;
	enum cw_file_id file;
	bool subgroup_follows; /* CW_SUBGROUP is undone after its container, and not before */

	/* Returns 1 if there is something to undo, 0 if not, or -errno. */
	int (*recall)(const struct cw_undo_site *site, struct cw_undo_value *value,
		      struct cw_error *error);
	/* Restores `value` and removes the note. Returns how many settings changed, or -errno. */
	int (*put_back)(const struct cw_undo_site *site, const struct cw_undo_value *value,
			struct cw_error *error);
};

extern const struct cw_property cw_properties[CW_PROPERTY_COUNT];
extern const struct cw_property_file cw_property_files[CW_FILE_COUNT];

const char *cw_property_file_name(const struct cw_hierarchy *hierarchy, enum cw_file_id id);
