// Package clustertest tests servebench on real engines and a real cluster. Its tests skip unless they run inside one:
//
//	scripts/cluster go test ./internal/clustertest
package clustertest
