# shellcheck shell=bash
# Runs the real agent where it can harm nothing: with a cgroup subtree, state, maps and a metrics
# port of its own. All of it goes when the calling script ends, however it ends.

die() {
	echo "$0: $*" >&2
	exit 1
}

# await WHAT COMMAND...: polls until the command succeeds. The deadline suits an emulated guest.
await() {
	local what=$1 deadline=$((SECONDS + 60))

	shift
	until "$@"; do
		[[ -z $agent_pid || -e /proc/$agent_pid ]] || die "the agent has exited"
		((SECONDS < deadline)) || die "gave up waiting for $what"
		sleep 0.02
	done
}

# mount_of CONTROLLER: its v1 hierarchy, or else the unified one.
mount_of() {
	findmnt --noheadings --first-only --output TARGET --types cgroup --options "$1" ||
		findmnt --noheadings --first-only --output TARGET --types cgroup2 ||
		die "no cgroup file system is mounted; mount cgroup v2 on /sys/fs/cgroup"
}

is_v2() {
	[[ -e $1/cgroup.controllers ]]
}

# sandbox_open BINARY
sandbox_open() {
	((EUID == 0)) || die "this needs root; use sudo"
	[[ -f $1 && -x $1 ]] || die "$1 is not a program; run make"
	(($(getconf _NPROCESSORS_ONLN) >= 2)) || die "this needs two CPUs: one is reserved"

	binary=$(realpath "$1")
	reserved_cpu=$(sed 's/[-,].*//' /sys/devices/system/cpu/online)
	cpuset_mount=$(mount_of cpuset)
	cpu_mount=$(mount_of cpu)
	controllers_before=$(cat "$cpuset_mount/cgroup.subtree_control" 2>/dev/null || true)
	agent_pid=

	sandbox=$(mktemp --directory /run/cpuwarden-sandbox-XXXXXX)
	cgroup_root=/${sandbox##*/}
	agent_log=$sandbox/agent.log
	trap sandbox_close EXIT
	trap 'exit 129' HUP
	trap 'exit 130' INT
	trap 'exit 141' PIPE
	trap 'exit 143' TERM
	start_janitor
	# As /run is, on a node.
	mount -t tmpfs -o mode=0700 tmpfs "$sandbox"
	mkdir "$sandbox"/{pins,kubelet}
	mount -t bpf bpf "$sandbox/pins"

	# On a Kubernetes node kubelet's settings are the defaults, so each one that matters is named.
	agent_command=("$binary" agent --allocator agent --kubelet-dir "$sandbox/kubelet"
		--nri-socket '' --state-dir "$sandbox/state" --pin-dir "$sandbox/pins"
		--metrics-address 127.0.0.1:0
		--cgroup-root "$cgroup_root" --cgroup-driver cgroupfs --cgroups-per-qos=true
		--cpu-manager-policy static --topology-manager-policy none
		--cpu-manager-policy-options strict-cpu-reservation=false
		--cpu-manager-reconcile-period 10s --reserved-cpus "$reserved_cpu")
	# The machine's own pins are not ours to place. An older build, in a benchmark, has none.
	if [[ $("$binary" agent --help) == *--workloads* ]]; then
		agent_command+=(--workloads /dev/null --container-labels=false)
	fi
}

# No trap sees SIGKILL. The janitor, in a session of its own, sees its input end.
start_janitor() {
	local script

	script="$(declare -p sandbox cgroup_root cpu{,set}_mount controllers_before; declare -f)"
	exec {janitor_fd}> >(exec setsid bash -c "$script; read -r; sandbox_remove" &>/dev/null)
	janitor_pid=$!
}

# start_tied COMMAND...: in the background, and it dies with this script. Its pid is $! afterwards.
start_tied() {
	setpriv --pdeathsig KILL "$@" {janitor_fd}>&- &
}

# agent_start [FLAG]...
agent_start() {
	: >"$agent_log"
	start_tied "${agent_command[@]}" --cpu-manager-reconcile-period 1h \
		--cpu-manager-policy-options strict-cpu-reservation=true "$@" 2>>"$agent_log"
	agent_pid=$!
	await "the agent to start" grep -q '^cpuwarden: ready' "$agent_log"
}

agent_stop() {
	kill "$agent_pid"
	wait "$agent_pid" || die "the agent failed as it stopped"
	agent_pid=
}

# status FILTER [JQ_OPTION]...
status() {
	"$binary" status --socket "$sandbox/state/control.sock" -o json | jq --raw-output "$@"
}

# container NAME FIELD
container() {
	status ".containers[] | select(.name == \"$1\").$2"
}

# holds CGROUP PID
holds() {
	grep -qsx "$2" "$1/cgroup.procs"
}

has_started() {
	[[ -e /proc/$2 ]] || die "$1 did not start"
	holds "$(container "$1" cgroup)" "$2"
}

# workload_start NAME ARGUMENT...: `cpuwarden run` in the background. Its pid is $! afterwards.
workload_start() {
	start_tied "$binary" run --socket "$sandbox/state/control.sock" --name "$@"
	await "$1 to start" has_started "$1" $!
}

# cgroup_make NAME: prints the directory of a new cpuset that is in the sandbox but no container.
cgroup_make() {
	local parent=$cpuset_mount$cgroup_root

	mkdir "$parent/$1" || return
	if ! is_v2 "$parent"; then
		cat "$parent/cpuset.cpus" >"$parent/$1/cpuset.cpus" || return
		cat "$parent/cpuset.mems" >"$parent/$1/cpuset.mems" || return
	fi
	echo "$parent/$1"
}

# A cgroup stays busy for a moment after its last process has gone.
remove_cgroups() {
	local top

	for top in {"$cpu_mount","$cpuset_mount"}"$cgroup_root"; do
		# In a trap, a bare return would give the status that the script is exiting with.
		[[ ! -d $top ]] || find "$top" -depth -type d -delete 2>/dev/null || return 1
	done
}

# On v2 the subtree may have needed controllers that the root did not pass down.
restore_controllers() {
	local controller

	is_v2 "$cpuset_mount" || return 0
	for controller in cpuset cpu; do
		[[ " $controllers_before " == *" $controller "* ]] ||
			echo "-$controller" >"$cpuset_mount/cgroup.subtree_control"
	done
}

sandbox_remove() {
	! mountpoint --quiet "$sandbox" || umount --lazy "$sandbox"
	rmdir "$sandbox"
	await "cgroup $cgroup_root to empty" remove_cgroups
	restore_controllers
}

sandbox_close() {
	local result=$? children

	set +e
	trap - EXIT
	trap '' HUP INT PIPE TERM
	# From 128 on it is a signal, and nothing went wrong.
	if ((result > 0 && result < 128)) && [[ -s $agent_log ]]; then
		sed 's/^/agent log: /' "$agent_log" >&2
	fi

	mapfile -t children < <(jobs -rp)
	if ((${#children[@]} > 0)); then
		kill -KILL "${children[@]}"
		wait "${children[@]}"
	fi 2>/dev/null
	agent_pid=

	sandbox_remove
	kill "$janitor_pid"
	return "$result"
}
