for libraries in "$root"/usr/lib/*/systemd; do LD_LIBRARY_PATH=$libraries:$LD_LIBRARY_PATH; done
exec "$program" "$@"
