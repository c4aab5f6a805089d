for dir in "$root"/usr/share/luajit-*; do
	export LUA_PATH="$dir/?.lua;${LUA_PATH:-;}"
done
exec "$program" "$@"
