// Command servebench compares ways of serving an app.
package main

import (
	"os"

	"github.com/servebench/servebench/internal/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
