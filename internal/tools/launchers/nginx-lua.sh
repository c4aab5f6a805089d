# nginx takes one -g, so callers put their own directives in the config file.
modules="$root/usr/lib/nginx/modules"
export LUA_PATH="$root/usr/share/lua/5.1/?.lua;;"
exec "$program" -g "load_module \"$modules/ndk_http_module.so\"; load_module \"$modules/ngx_http_lua_module.so\";" "$@"
