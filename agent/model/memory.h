/* Amounts of memory, by NUMA node and by the size of their pages. */
#pragma once

#include "policy/topology.h"

/* Each size of huge page is a pool of its own. */
enum cw_page_kind {
	CW_PAGES_ORDINARY,
	CW_PAGES_2MI,
	CW_PAGES_1GI,
	CW_PAGES_OTHER_HUGE,
	CW_PAGE_KINDS,
};

struct cw_memory {
	uint64_t bytes[CW_PAGE_KINDS];
};

struct cw_memory_map {
	struct cw_memory on[CW_MAX_NODES];
};

/* What the kernel says of the machine's memory, and of one workload's. */
struct cw_memory_facts {
	struct cw_memory_map total;
	struct cw_memory_map available; /* free, or a cache that can be dropped */
	struct cw_memory_map used;      /* by the workload */
	struct cw_memory limit;         /* 0 for none */
	bool is_bound;                  /* the agent has already bound the workload's memory */
};

#define CW_ALL_NODES UINT64_MAX

enum cw_page_kind cw_page_kind_of(uint64_t huge_page_size);

struct cw_memory cw_memory_on(const struct cw_memory_map *map, uint64_t nodes);
uint64_t cw_memory_huge(const struct cw_memory *memory);

/* The NUMA nodes that are local to `cpus`: their own, or else the nearest that have memory. */
uint64_t cw_local_nodes(const struct cw_topology *topology, const struct cw_cpuset *cpus,
			uint64_t with_memory);

/* As "512 KiB", "1.5 GiB" or "97 MiB". It lasts to the end of the enclosing block. */
#define CW_BYTES(bytes) cw_bytes_format(bytes, (char[CW_BYTES_SIZE]){ "" })
#define CW_BYTES_SIZE 16
const char *cw_bytes_format(uint64_t bytes, char text[CW_BYTES_SIZE]);
