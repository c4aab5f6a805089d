# shellcheck shell=sh
# What the scripts beside this file share.
checkout=$(CDPATH='' cd -- "$(dirname "$0")/.." && pwd)
servebench=$checkout/bin/servebench

build() {
	if ! command -v go >/dev/null; then
		echo "Go is not installed; get it from https://go.dev/dl/ and run this again" >&2
		exit 1
	fi
	go -C "$checkout" build -o "$servebench" ./cmd/servebench
}

# fetch NAME... goes on when a program stays missing (exit 1): what needs it will say so.
fetch() {
	"$servebench" setup --quiet "$@" || [ $? = 1 ]
}

# use GROUP fetches a group of programs, and puts those in the cache on PATH.
use() {
	build
	fetch "$1"
	PATH=$PATH:$("$servebench" setup --bin-dir)
}
