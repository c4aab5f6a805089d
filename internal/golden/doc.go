// Package golden has no code. Its tests hold what the binary generates to the
// files in testdata: the lab's configs, the exports, and the plans of --dry-run.
// They use only the command line, so they outlast any change of layout.
//
// After a change that is meant, run "go test ./internal/golden -update" and read the diff.
package golden
