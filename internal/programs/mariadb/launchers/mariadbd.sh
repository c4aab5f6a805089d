# Ours come last, because --no-defaults must be the first argument.
exec "$program" "$@" --basedir="$root/usr" --lc-messages-dir="$root/usr/share/mysql"
