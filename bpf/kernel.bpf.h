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
#define TASK_UNINTERRUPTIBLE 2
#define SCHED_FIFO 1
#define SCHED_RR 2
#define SCHED_DEADLINE 6
#define PF_EXITING 0x00000004
#define PF_WQ_WORKER 0x00000020
#define PF_KTHREAD 0x00200000
#define PF_NO_SETAFFINITY 0x04000000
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
	struct cgroup_subsys_state *subsys[1]; /* cpuset is first in linux/cgroup_subsys.h */
	struct cgroup *dfl_cgrp;
};

struct cpumask {
	unsigned long bits[1];
};

struct rt_rq {
	unsigned int rt_nr_running;
};

struct rq {
	unsigned int nr_running;
	struct rt_rq rt;
	struct task_struct *curr;
	int cpu;
	__u64 clock;
};

struct cfs_rq {
	struct rq *rq;                   /* CONFIG_FAIR_GROUP_SCHED */
	__u64 throttled_clock_pelt_time; /* CONFIG_CFS_BANDWIDTH */
	__u64 throttled_clock_self_time; /* since 6.6; counts only while a thread is queued */
};

struct sched_entity {
	struct cfs_rq *cfs_rq; /* CONFIG_FAIR_GROUP_SCHED; set in any scheduling class */
};

struct sched_info {
	unsigned long long last_queued; /* CONFIG_SCHED_INFO */
	unsigned long long last_arrival;
	unsigned long long run_delay;
};

struct irqaction {
	void *handler;
	void *thread_fn;
	const char *name;
};

struct hrtimer {
	void *function;
};

struct timer_list {
	void *function;
};

struct work_struct {
	void *func;
};

struct worker_pool {
	int cpu; /* negative if it is unbound */
};

struct pool_workqueue {
	struct worker_pool *pool;
};

struct worker {
	struct work_struct *current_work;
};

struct kthread {
	void *data;
};

struct gendisk {
	char disk_name[32];
};

struct block_device {
	struct gendisk *bd_disk;
};

struct bio {
	struct block_device *bi_bdev;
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
	unsigned int in_iowait : 1;
	struct sched_dl_entity *dl_server; /* since 6.8 */
	/* Since 6.18, where CFS throttling dequeues the task itself. */
	bool throttled;
	void *worker_private; /* since 5.17 */
	int nr_cpus_allowed;
	struct cpumask cpus_mask;
	struct cpumask *user_cpus_ptr; /* the requested affinity; since 6.2 (da019032819a) */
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
