package host

import (
	"context"
	"errors"
)

// InNamespace is false on macOS.
func InNamespace() bool { return false }

// CheckNamespace says why no private network namespace can be made.
func CheckNamespace(context.Context) error { return errors.New("network namespaces need Linux") }

// EnterNamespace always falls back to the host on macOS.
func EnterNamespace(ctx context.Context) (ns Namespace, exitCode int, reexecuted bool, err error) {
	return refused(CheckNamespace(ctx)), 0, false, nil
}
