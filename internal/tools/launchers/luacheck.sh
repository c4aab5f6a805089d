export LUA_PATH="$root/usr/share/lua/5.1/?.lua;$root/usr/share/lua/5.1/?/init.lua;;"
for dir in "$root"/usr/lib/*/lua/5.1; do
	export LUA_CPATH="$dir/?.so;;"
done
exec "$root/usr/bin/lua5.1" "$program" "$@"
