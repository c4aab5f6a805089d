# Starts an agent on a machine that has no servebench on its PATH. It is sent to
# a shell's standard input, followed by a call of start_agent. The other side
# then speaks only when spoken to, so that the shell reads none of its bytes.
start_agent() {
	name=$1 size=$2
	dir=${XDG_CACHE_HOME:-${HOME:-/dev/null}/.cache}/servebench/agents
	if [ -x "$dir/$name" ]; then
		exec "$dir/$name" agent
	fi
	if ! { mkdir -p "$dir" 2>/dev/null && [ -w "$dir" ]; }; then
		dir=$(mktemp -d) || exit
		trap 'rm -rf "$dir"' EXIT
		trap 'exit 1' HUP PIPE TERM
	fi
	echo "servebench-wanted $(uname -sm)"
	head -c "$size" >"$dir/$name.$$"
	if [ $(($(wc -c <"$dir/$name.$$"))) != "$size" ]; then
		rm -f "$dir/$name.$$"
		echo "the copy of servebench in $dir is incomplete" >&2
		exit 1
	fi
	chmod 700 "$dir/$name.$$" && mv -f "$dir/$name.$$" "$dir/$name" || exit
	"$dir/$name" agent
	exit
}
