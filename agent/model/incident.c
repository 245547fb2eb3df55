#include "model/incident.h"

const struct cw_kind_info cw_kinds[CW_KIND_COUNT] = {
	[CW_KIND_DRIFT] = {
		.name = "drift",
		.message = "{drift} ({writer}); {outcome}",
		.event_reason = "CPUSetDrift",
		.topic = CW_TOPIC_VIOLATIONS,
		.has_writer = true,
		.has_intruder = true,
	},
	[CW_KIND_RESERVED_CPU] = {
		.name = "reserved_cpu",
		.message = "{thread} {ran}, outside {wanted}; {outcome}",
		.event_reason = "RanOnReservedCPU",
		.topic = CW_TOPIC_VIOLATIONS,
		.has_intruder = true,
	},
	[CW_KIND_FOREIGN_CPU] = {
		.name = "foreign_cpu",
		.message = "{thread} {ran}, outside {wanted}; {outcome}",
		.event_reason = "RanOnForeignCPU",
		.topic = CW_TOPIC_VIOLATIONS,
		.has_intruder = true,
	},
	[CW_KIND_ESCAPE] = {
		.name = "escape",
		.message = "{thread} left its cgroup ({writer}); {outcome}",
		.event_reason = "CgroupEscape",
		.topic = CW_TOPIC_VIOLATIONS,
		.has_writer = true,
		.has_intruder = true,
	},
	[CW_KIND_CONFLICT] = {
		.name = "conflict",
		.message = "something keeps undoing its placement ({writer}); {outcome}",
		.event_reason = "CPUSetConflict",
		.topic = CW_TOPIC_OTHER,
		.has_writer = true,
	},
	[CW_KIND_REFUSAL] = {
		.name = "refusal",
		.message = "{outcome}",
		.event_reason = "ExclusiveCPUsRefused",
		.topic = CW_TOPIC_OTHER,
	},
	[CW_KIND_RESERVED_REQUEST] = {
		.name = "reserved_request",
		.message = "{thread} asks only for reserved CPUs; {outcome}",
		.event_reason = "AsksForReservedCPUs",
		.topic = CW_TOPIC_OTHER,
	},
	[CW_KIND_SHORT] = {
		.name = "short",
		.message = "has only CPUs {wanted}; {outcome}",
		.event_reason = "ExclusiveCPUsOffline",
		.topic = CW_TOPIC_OTHER,
	},
	[CW_KIND_OVERRIDE] = {
		.name = "eviction",
		.message = "{outcome}",
		.topic = CW_TOPIC_OTHER,
	},
	[CW_KIND_NO_PARTITION] = {
		.name = "no_partition",
		.message = "cannot be made a partition: {outcome}",
		.event_reason = "PartitionFailed",
		.topic = CW_TOPIC_OTHER,
	},
	[CW_KIND_TUNING_REFUSAL] = {
		.name = "tuning_refusal",
		.message = "{outcome}",
		.event_reason = "TuningRefused",
		.topic = CW_TOPIC_OTHER,
	},
	[CW_KIND_BAD_SETTINGS] = {
		.name = "bad_settings",
		.message = "going on with the last good settings: {outcome}",
		.event_reason = "CPUWardenBadSettings",
		.topic = CW_TOPIC_OTHER,
		.is_nodes = true,
	},
	[CW_KIND_OBSERVING] = {
		.name = "observing",
		.message = "{outcome}",
		.event_reason = "CPUWardenObserving",
		.topic = CW_TOPIC_ROUTINE,
		.is_nodes = true,
	},
	[CW_KIND_UNSHIELDED] = {
		.name = "unshielded",
		.message = "{outcome}",
		.event_reason = "HostOnExclusiveCPUs",
		.topic = CW_TOPIC_ROUTINE,
		.is_nodes = true,
	},
	[CW_KIND_SHARING] = {
		.name = "sharing",
		.message = "runs on the shared CPUs, because {outcome}",
		.event_reason = "SharedCPUs",
		.topic = CW_TOPIC_ROUTINE,
	},
	[CW_KIND_PLACEMENT] = {
		.name = "placement",
		.message = "has exclusive CPUs {wanted}",
		.event_reason = "ExclusiveCPUsAssigned",
		.topic = CW_TOPIC_ROUTINE,
		.is_assignment = true,
	},
	[CW_KIND_LATE_PLACEMENT] = {
		.name = "late_placement",
		.message = "ran before it was placed, and has now been moved to CPUs {wanted}; "
			   "restart it if it pins its own threads",
		.event_reason = "PlacedLate",
		.topic = CW_TOPIC_OTHER,
		.is_assignment = true,
	},
	[CW_KIND_CHANGE] = {
		.name = "change",
		.message = "has exclusive CPUs '{wanted}' in place of {found}, because {outcome}",
		.event_reason = "ExclusiveCPUsChanged",
		.topic = CW_TOPIC_ROUTINE,
		.is_assignment = true,
	},
	/* These three are too frequent to be sent as Kubernetes Events. */
	[CW_KIND_RELEASE] = {
		.name = "release",
		.message = "has given up CPUs {found}",
		.topic = CW_TOPIC_ROUTINE,
		.is_assignment = true,
	},
	[CW_KIND_UNMANAGED] = {
		.name = "unmanaged",
		.message = "is left alone: {outcome}",
		.topic = CW_TOPIC_OTHER,
	},
	[CW_KIND_INTRUSION] = {
		.name = "intrusion",
		.message = "{thread} of {intruder} had CPU {cpu} for {duration}",
		.topic = CW_TOPIC_INTRUSIONS,
		.has_intruder = true,
	},
};

const char *cw_intruder_name(enum cw_intruder intruder)
{
	static const char *const names[CW_INTRUDER_COUNT] = { "container", "host", "kernel" };

	return names[intruder];
}

void cw_incident_set_reported(struct cw_incident *incident, const char *reason)
{
	incident->outcome = CW_OUTCOME_REPORTED;
	(void)cw_text_copy(incident->detail, sizeof(incident->detail), reason);
}
