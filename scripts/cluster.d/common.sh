# shellcheck shell=sh
# What scripts/cluster and the scripts beside this file share.

# retry N COMMAND... tries that often, a tenth of a second apart, and shows only the last failure.
retry() {
	tries=$1
	shift
	while [ "$tries" -gt 1 ] && ! "$@" >/dev/null 2>&1; do
		tries=$((tries - 1))
		sleep 0.1
	done
	[ "$tries" -gt 1 ] || "$@"
}

# hierarchies prints the controllers of each version 1 hierarchy, and our path in it.
hierarchies() {
	awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup
}

own_groups() {
	hierarchies | while read -r controllers path; do
		echo "/sys/fs/cgroup/${controllers#name=}$path"
	done
}

# enter_groups NAME moves this shell to new groups below its own.
enter_groups() {
	for dir in $(own_groups); do
		mkdir "$dir/$1"
		if [ -e "$dir/cpuset.cpus" ]; then
			cat "$dir/cpuset.cpus" >"$dir/$1/cpuset.cpus"
			cat "$dir/cpuset.mems" >"$dir/$1/cpuset.mems"
		fi
		echo $$ >"$dir/$1/cgroup.procs"
	done
}

# mount_own makes /sys show our network and our groups as the top, and gives daemons directories of their own.
mount_own() {
	mount -t sysfs sysfs /sys
	mount -t tmpfs cgroups /sys/fs/cgroup
	hierarchies | while read -r controllers _; do
		dir=/sys/fs/cgroup/${controllers#name=}
		mkdir "$dir"
		case $controllers in
		name=*) mount -t cgroup -o "none,$controllers" cgroup "$dir" ;;
		*) mount -t cgroup -o "$controllers" cgroup "$dir" ;;
		esac
		# Controllers that share a hierarchy are also looked for under their own names.
		for name in $(echo "${controllers#name=}" | tr , ' '); do
			[ -e "/sys/fs/cgroup/$name" ] || ln -s "$dir" "/sys/fs/cgroup/$name"
		done
	done
	mount -t tmpfs private /run
	# These are on disk, since a file in memory would count against the cap of the pod that wrote it.
	for dir in /var/lib /var/log /var/cache; do
		mount --bind "$(mktemp -d "$CLUSTER_STATE/var.XXXXXX")" "$dir"
	done
	mount --make-rshared /
	ip link set lo up
}

# network NAME SUBNET prints a network's config for CNI.
network() {
	printf '{"cniVersion": "0.4.0", "name": "%s", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "%s", "routes": [{"dst": "0.0.0.0/0"}]}}]}\n' "$1" "$2"
}

# The addresses are those that RFC 5737 keeps for examples, and RFC 2544 for benchmarks.
node_address() { echo "192.0.2.1$1"; }
pod_subnet() { echo "198.18.$1.0/24"; }
