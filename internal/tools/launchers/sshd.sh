# As root, sshd insists on a user and a directory that only its install script
# makes. It gets both in a mount namespace of its own; the host is not changed.
if [ "$1" != -V ] && [ "$(id -u)" = 0 ] && ! { [ -d /run/sshd ] && id sshd >/dev/null 2>&1; }; then
	# shellcheck disable=SC2016 # The inner shell expands these.
	exec unshare --mount sh -ec '
		mount -n -t tmpfs -o mode=755 tmpfs /run
		mkdir -m 755 /run/sshd
		{ cat /etc/passwd; echo "sshd:x:65534:65534::/run/sshd:/usr/sbin/nologin"; } >/run/passwd
		mount -n --bind /run/passwd /etc/passwd
		exec "$0" "$@"' "$program" "$@"
fi
exec "$program" "$@"
