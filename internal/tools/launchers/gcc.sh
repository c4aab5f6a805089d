export PATH="$root/usr/bin:$PATH"
exec "$program" --sysroot="$root" "$@"
