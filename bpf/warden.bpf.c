/* One translation unit: the linker of libbpf 1.1 cannot share maps between objects. */
#include "census.bpf.h"
#include "errands.bpf.h"
#include "exits.bpf.h"
#include "interrupts.bpf.h"
#include "lifecycle.bpf.h"
#include "membership.bpf.h"
#include "sched.bpf.h"

/* The kernel lets only GPL-compatible programs read its structures. */
char LICENSE[] SEC("license") = "Dual BSD/GPL";
