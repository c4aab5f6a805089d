package cli

import "github.com/spf13/cobra"

// Commands is the tree of commands, hidden ones included, for the test that keeps them compatible.
func Commands() *cobra.Command { return newRoot() }
