# The script splits its base directory at spaces, so it gets a name that has none.
exec 9<"$root/usr"
exec "$program" "$@" --basedir=/proc/self/fd/9
