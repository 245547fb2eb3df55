/*
 * The few kernel types that we read. CO-RE finds their real layout at load time, so the build
 * needs no BTF. Fields that moved between releases (cgroup.ancestors, kernfs_node.parent) are
 * avoided.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define TASK_RUNNING 0
#define SCHED_FIFO 1
#define SCHED_RR 2
#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define CLONE_INTO_CGROUP 0x200000000ULL
#define NAME_SIZE 256

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
	__u64 serial_nr;
};

struct cgroup {
	struct cgroup_subsys_state self;
	int level;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1]; /* cpuset leads linux/cgroup_subsys.h */
	struct cgroup *dfl_cgrp;
};

struct cpumask {
	unsigned long bits[1];
};

struct rq {
	unsigned int nr_running;
	__u64 clock;
};

struct cfs_rq {
	struct rq *rq; /* CONFIG_FAIR_GROUP_SCHED */
};

struct sched_entity {
	struct cfs_rq *cfs_rq; /* the same; it is set whatever the task's class */
};

struct sched_info {
	unsigned long long last_queued; /* CONFIG_SCHED_INFO */
};

struct irqaction {
	const char *name;
};

struct signal_struct {
	int nr_threads;
};

struct task_struct {
	unsigned int __state;
	unsigned int flags;
	unsigned int policy;
	struct sched_entity se;
	struct sched_info sched_info;
	unsigned int rt_priority;
	int nr_cpus_allowed;
	struct cpumask cpus_mask;
	struct cpumask *user_cpus_ptr; /* since 6.2 (da019032819a), what it last asked for */
	int pid;
	int tgid;
	struct task_struct *group_leader;
	__u64 start_time;
	__u64 start_boottime;
	char comm[16];
	struct signal_struct *signal;
	struct css_set *cgroups;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
