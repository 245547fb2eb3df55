#include "daemon/gate_keeper.h"

#include <string.h>

#include "base/log.h"
#include "daemon/cluster_state.h"
#include "gate/rules.h"

struct cw_gate_site cw_gate_site_of(const struct cw_node_settings *settings)
{
	return (struct cw_gate_site){ cw_node_settings_gate_dir(settings), settings->state_dir,
				      settings->data_dir };
}

bool cw_cluster_wants_gate(const struct cw_cluster *cluster)
{
	const struct cw_node_settings *settings = cluster->daemon->settings;

	return settings->wants_gate && cw_node_settings_gate_dir(settings) &&
	       cw_cluster_needs_nri(cluster);
}

static int install(struct cw_cluster *cluster, const struct cw_gate_site *site,
		   struct cw_error *error)
{
	const struct cw_node_settings *settings = cluster->daemon->settings;
	json_auto_t *rules = cw_gate_rules_encode(&(struct cw_gate_rules){
		.agent = settings->state_dir,
		.node_name = settings->node_name,
		.trees = &settings->trees,
		.runtime_state_dir = settings->runtime_state_dir,
		.reserved_namespaces = cluster->facts.reserved_namespaces,
		.exclusive_namespaces = settings->exclusive_namespaces,
		.exclusive_selector = settings->exclusive_selector_text,
		.claims = &cluster->claims,
	});
	struct cw_gate_keeper *gate = &cluster->gate;
	int r;

	gate->has_rules = cw_gate_has_rules(site);
	/*
	 * Install no gate before NRI has been reached, or the agent could never let a container
	 * through.
	 */
	if (!gate->has_rules && !cw_nri_plugin_is_connected(cluster->nri))
		return 0;
	if (!cw_daemon_may_write(cluster->daemon))
		return 0;
	r = cw_gate_install_rules(site, rules, error);
	gate->has_rules |= r == 0;
	if (r == 0 && !(gate->has_program && cw_gate_has_program(site)))
		r = cw_gate_install_program(site, error);
	gate->has_program = r == 0;
	return r;
}

void cw_cluster_keep_gate(struct cw_cluster *cluster)
{
	const struct cw_node_settings *settings = cluster->daemon->settings;
	const struct cw_gate_site site = cw_gate_site_of(settings);
	bool is_wanted = cw_cluster_wants_gate(cluster);
	struct cw_error error;
	int r = is_wanted ? install(cluster, &site, &error) : cw_gate_remove(&site, &error);

	if (r < 0 && strcmp(error.message, cluster->gate.failure.message) != 0)
		cw_log_warning("cannot %s the gate: %s; will keep trying",
			       is_wanted ? "install" : "lift", error.message);
	cluster->gate.failure = r < 0 ? error : (struct cw_error){ "" };
	cluster->gate.kept_ns = cw_now();
}

#define ENDED "its process has ended; restart the runtime, which launches it again"

static bool has_ended(const struct cw_gate_keeper *gate)
{
	return gate->connection && gate->pid && !cw_gate_is_running(gate->pid);
}

/* The runtime launches the gate only as it starts, and we connect anew after that. */
void cw_cluster_check_gate(struct cw_cluster *cluster)
{
	struct cw_gate_keeper *gate = &cluster->gate;
	uint64_t connection = cw_nri_plugin_connection(cluster->nri);
	bool is_new = CW_TAKE(gate->connection, connection) != connection;

	if (is_new || cw_now() - gate->kept_ns >= cluster->daemon->settings->period_ns)
		cw_cluster_keep_gate(cluster);
	if (is_new && cw_cluster_wants_gate(cluster))
		gate->pid = cw_gate_find_process();
	if (!cw_cluster_wants_gate(cluster) || !has_ended(gate))
		gate->has_told_of_end = false;
	else if (!CW_TAKE(gate->has_told_of_end, true))
		cw_log_warning("the gate is not in force: " ENDED);
}

struct cw_error cw_cluster_gate_problem(const struct cw_cluster *cluster)
{
	const struct cw_gate_keeper *gate = &cluster->gate;
	struct cw_error problem = { "" };

	if (*gate->failure.message)
		cw_error_format(&problem,
				"%.500s; give the runtime another plugin_path, and name "
				"that with --gate-dir",
				gate->failure.message);
	else if (!gate->has_rules && !cw_daemon_may_write(cluster->daemon))
		cw_error_format(&problem, "a paused agent does not install it");
	else if (!gate->has_rules || !gate->connection)
		cw_error_format(&problem, "the agent has not reached the runtime's NRI");
	else if (has_ended(gate))
		cw_error_format(&problem, ENDED);
	else if (!gate->pid)
		cw_error_format(&problem,
				"restart the runtime, which launches it only as it starts; if you "
				"have, check that the runtime's plugin_path is %.400s",
				cw_node_settings_gate_dir(cluster->daemon->settings));
	return problem;
}

bool cw_cluster_gate_is_in_force(const struct cw_cluster *cluster)
{
	return cw_cluster_wants_gate(cluster) && !*cw_cluster_gate_problem(cluster).message;
}
