# A system without fonts would draw no text.
if [ ! -e "$root/fonts.conf" ]; then
	echo '<fontconfig><dir prefix="relative">usr/share/fonts</dir><include ignore_missing="yes">/etc/fonts/fonts.conf</include><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>' >"$root/fonts.conf.$$"
	mv "$root/fonts.conf.$$" "$root/fonts.conf"
fi
export FONTCONFIG_FILE="$root/fonts.conf"
exec "$program" "$@"
