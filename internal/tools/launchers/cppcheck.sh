# It looks for its library descriptions in /usr, or beside itself.
for cfg in "$root"/usr/lib/*/cppcheck/cfg "$root/usr/share/cppcheck/cfg"; do
	if [ -d "$cfg" ] && [ ! -e "$root/usr/bin/cfg" ]; then
		ln -sfn "$cfg" "$root/usr/bin/cfg"
	fi
done
exec "$program" "$@"
