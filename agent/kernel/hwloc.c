#include "kernel/hwloc.h"

#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "kernel/hwloc_source.h"

static hwloc_obj_t next_object(hwloc_topology_t machine, hwloc_obj_type_t type,
			       hwloc_obj_t previous)
{
	return hwloc_get_next_obj_by_type(machine, type, previous);
}

/* Firmware may give packages and caches no ids, or the same id twice. */
static bool has_usable_ids(hwloc_topology_t machine, hwloc_obj_type_t type)
{
	for (hwloc_obj_t object = NULL; (object = next_object(machine, type, object));) {
		if (object->os_index > INT_MAX)
			return false;
		for (hwloc_obj_t other = object->next_cousin; other; other = other->next_cousin)
			if (other->os_index == object->os_index)
				return false;
	}
	return true;
}

static int id_of(hwloc_obj_t object, bool by_os_index, int otherwise)
{
	if (!object)
		return otherwise;
	return (int)(by_os_index ? object->os_index : object->logical_index);
}

static int read_cpus(hwloc_topology_t machine, struct cw_topology *topology, struct cw_error *error)
{
	bool socket_ids = has_usable_ids(machine, HWLOC_OBJ_PACKAGE);
	bool l3_ids = has_usable_ids(machine, HWLOC_OBJ_L3CACHE);

	for (hwloc_obj_t pu = NULL; (pu = next_object(machine, HWLOC_OBJ_PU, pu));) {
		hwloc_obj_t socket = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_PACKAGE, pu);
		hwloc_obj_t l3 = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_L3CACHE, pu);
		hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(machine, HWLOC_OBJ_CORE, pu);
		struct cw_cpu *cpu;

		if (pu->os_index >= CW_MAX_CPUS)
			return cw_fail(error, -ERANGE,
				       "the machine has a CPU %u, and %d CPUs are supported, "
				       "numbered from 0",
				       pu->os_index, CW_MAX_CPUS);
		cw_cpuset_add(&topology->online, (int)pu->os_index);
		cpu = &topology->cpus[pu->os_index];
		cpu->core = core ? hwloc_bitmap_first(core->cpuset) : (int)pu->os_index;
		cpu->socket = id_of(socket, socket_ids, 0);
		cpu->l3 = id_of(l3, l3_ids, cpu->socket);
	}
	return 0;
}

/*
 * hwloc gives a node without CPUs those of its neighbours. So a CPU's real node is the one with the
 * fewest CPUs, and then the lowest id.
 */
static hwloc_obj_t home_node(hwloc_topology_t machine, int cpu)
{
	hwloc_obj_t home = NULL;

	for (hwloc_obj_t node = NULL; (node = next_object(machine, HWLOC_OBJ_NUMANODE, node));) {
		int wider;

		if (!hwloc_bitmap_isset(node->cpuset, cpu))
			continue;
		wider = home ? hwloc_bitmap_weight(node->cpuset) - hwloc_bitmap_weight(home->cpuset)
			     : -1;
		if (wider < 0 || (wider == 0 && node->os_index < home->os_index))
			home = node;
	}
	return home;
}

/* Where the node with the kernel's `id` is in `topology`, or -1. */
static int find_node(const struct cw_topology *topology, unsigned int id)
{
	for (int node = 0; node < CW_MAX_NODES; node++)
		if (topology->nodes & CW_NODE_BIT(node) &&
		    cw_topology_node_id(topology, node) == (int)id)
			return node;
	return -1;
}

static void free_bitmap(hwloc_bitmap_t *bitmap)
{
	hwloc_bitmap_free(CW_TAKE_PTR(*bitmap));
}

static int read_nodes(hwloc_topology_t machine, struct cw_topology *topology,
		      struct cw_error *error)
{
	hwloc_const_nodeset_t known = hwloc_topology_get_topology_nodeset(machine);
	CW_AUTO(free_bitmap) hwloc_bitmap_t ids = hwloc_bitmap_dup(known);
	/* CPUs whose node is offline belong to none. They get a node with the first unused id. */
	int stray_id = hwloc_bitmap_first_unset(known), left;

	if (!ids)
		return cw_fail_oom(error);
	cw_cpuset_foreach(cpu, &topology->online) {
		topology->cpus[cpu].node = id_of(home_node(machine, cpu), true, stray_id);
		if (topology->cpus[cpu].node < 0 ||
		    hwloc_bitmap_set(ids, topology->cpus[cpu].node) < 0)
			return cw_fail(error, -EINVAL, "the NUMA node of CPU %d has no valid id",
				       cpu);
	}

	left = hwloc_bitmap_weight(ids);
	if (left < 0 || left > CW_MAX_NODES)
		return cw_fail(error, -ERANGE,
			       "the machine has %d NUMA nodes, and %d are supported", left,
			       CW_MAX_NODES);
	for (int id = -1; (id = hwloc_bitmap_next(ids, id)) >= 0; left--) {
		int node = MIN(id, CW_MAX_NODES - left);

		topology->nodes |= CW_NODE_BIT(node);
		topology->node_id_excess[node] = id - node;
	}
	cw_cpuset_foreach(cpu, &topology->online)
		topology->cpus[cpu].node = find_node(topology, topology->cpus[cpu].node);
	return 0;
}

static void read_distances(hwloc_topology_t machine, struct cw_topology *topology)
{
	struct hwloc_distances_s *matrix;
	unsigned int matrices = 1;
	uint64_t covered = 0;

	if (hwloc_distances_get_by_type(machine, HWLOC_OBJ_NUMANODE, &matrices, &matrix,
					HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0) < 0 ||
	    matrices == 0)
		return;

	for (unsigned int i = 0; i < matrix->nbobjs; i++) {
		for (unsigned int j = 0; j < matrix->nbobjs; j++) {
			int from = find_node(topology, matrix->objs[i]->os_index);
			int to = find_node(topology, matrix->objs[j]->os_index);

			if (from < 0 || to < 0)
				continue;
			topology->distances[from][to] =
				MIN(matrix->values[i * matrix->nbobjs + j], UINT32_MAX);
			covered |= CW_NODE_BIT(from);
		}
	}
	topology->has_distances = covered == topology->nodes;
	hwloc_distances_release(machine, matrix);
}

static void read_gaps(hwloc_topology_t machine, struct cw_topology *topology)
{
	hwloc_const_cpuset_t listed = hwloc_topology_get_complete_cpuset(machine);
	int nodes = hwloc_bitmap_weight(hwloc_topology_get_complete_nodeset(machine)) -
		    hwloc_bitmap_weight(hwloc_topology_get_topology_nodeset(machine));

	for (int cpu = 0; cpu < CW_MAX_CPUS; cpu++)
		if (hwloc_bitmap_isset(listed, cpu) && !cw_cpuset_has(&topology->online, cpu))
			cw_cpuset_add(&topology->undescribed_cpus, cpu);
	topology->undescribed_nodes = MAX(nodes, 0);
}

static int convert(hwloc_topology_t machine, struct cw_topology **topology, struct cw_error *error)
{
	CW_AUTO_FREE struct cw_topology *fresh = calloc(1, sizeof(*fresh));
	int r;

	if (!fresh)
		return cw_fail_oom(error);
	r = read_cpus(machine, fresh, error);
	if (r < 0)
		return r;
	r = read_nodes(machine, fresh, error);
	if (r < 0)
		return r;
	read_distances(machine, fresh);
	read_gaps(machine, fresh);
	*topology = CW_TAKE_PTR(fresh);
	return 0;
}

int cw_hwloc_load(const char *description, struct cw_topology **topology, struct cw_error *error)
{
	CW_AUTO(cw_hwloc_close) hwloc_topology_t machine = NULL;
	int r = cw_hwloc_open(description, false, &machine, error);

	return r < 0 ? r : convert(machine, topology, error);
}

static hwloc_obj_t find_device(hwloc_topology_t machine, const char *name)
{
	for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(machine, device));) {
		const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
		char address[32];

		snprintf(address, sizeof(address), "%04x:%02x:%02x.%x", pci->domain, pci->bus,
			 pci->dev, pci->func);
		if (strcasecmp(name, address) == 0 ||
		    (pci->domain == 0 && strcasecmp(name, address + strlen("0000:")) == 0))
			return device;
	}
	/* hwloc files an interface under its nearest PCI ancestor, which covers virtio. */
	for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(machine, device));)
		if (device->name && strcmp(name, device->name) == 0)
			return device;
	return NULL;
}

int cw_hwloc_device_nodes(const char *description, const char *device, uint64_t *nodes,
			  struct cw_error *error)
{
	CW_AUTO(cw_hwloc_close) hwloc_topology_t machine = NULL;
	CW_AUTO_FREE struct cw_topology *topology = NULL;
	int r = cw_hwloc_open(description, true, &machine, error);
	hwloc_obj_t place;

	if (r < 0)
		return r;
	r = convert(machine, &topology, error);
	if (r < 0)
		return r;

	place = find_device(machine, device);
	if (!place)
		return cw_fail(
			error, -ENODEV,
			"%s has no device \"%.200s\": give a PCI address such as 0000:3b:00.0, "
			"or the name of a physical interface",
			description ? "the topology" : "this machine", CW_PRINTABLE(device));
	while (place->parent && (!place->cpuset || hwloc_bitmap_iszero(place->cpuset)))
		place = place->parent;

	*nodes = 0;
	cw_cpuset_foreach(cpu, &topology->online)
		if (hwloc_bitmap_isset(place->cpuset, cpu))
			*nodes |= CW_NODE_BIT(topology->cpus[cpu].node);
	return 0;
}
