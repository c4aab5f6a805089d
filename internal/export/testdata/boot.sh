#!/bin/sh
# Usage: boot.sh DIR SYSTEMD [PACKAGE...]
# As the first process of new namespaces, makes a root file system in DIR, and becomes systemd there.
# It shows the host's files, but all that is written stays in memory, and the kernel's settings are read-only.
set -eu
dir=$1 systemd=$2 root=$1/root
shift 2
mount -t tmpfs machine "$dir"
mkdir "$root" "$dir/upper" "$dir/work"
mount -t overlay machine -o "lowerdir=/,upperdir=$dir/upper,workdir=$dir/work" "$root"
for package; do
	tar -C "$package" -c . | tar -C "$root" -x --keep-directory-symlink
done
for empty in dev run sys tmp etc/systemd/system; do
	mkdir -p "$root/$empty"
	mount -t tmpfs -o mode=755 machine "$root/$empty"
done
chmod 1777 "$root/tmp"
for device in null zero full random urandom tty; do
	touch "$root/dev/$device"
	mount --bind "/dev/$device" "$root/dev/$device"
done
mkdir -p "$root/sys/fs/cgroup" "$root/old" "$root$CACHE"
mount --bind -o ro "$CACHE" "$root$CACHE"
mount -t cgroup2 machine "$root/sys/fs/cgroup"
mount -t proc machine "$root/proc"
mount --bind -o ro "$root/proc/sys" "$root/proc/sys"

# Of the distribution's units it has none, so that nothing starts but what a test installs.
cd "$root/etc/systemd/system"
for target in sysinit basic sockets multi-user shutdown; do
	printf '[Unit]\nDescription=%s\n' $target >$target.target
done
mkdir service.d
printf '[Service]\nStandardOutput=append:/run/units.log\nStandardError=inherit\n' >service.d/log.conf

cd "$root"
pivot_root . old
umount --lazy /old
exec env -i container=test SYSTEMD_UNIT_PATH=/etc/systemd/system SYSTEMD_GENERATOR_PATH=/none "$systemd" --unit=multi-user.target --log-target=console
