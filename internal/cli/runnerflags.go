package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

// runnerFlags say where apps run, and within what.
type runnerFlags struct {
	limits  []string
	runner  string
	cluster study.Cluster
}

var (
	// clusterCommands are those that can run in one, and clusterFlags the flags for that alone.
	clusterCommands = []string{record.KindCompare, record.KindCapacity, record.KindSoak}
	clusterFlags    = []string{"context", "namespace", "generators", "agent-image"}
)

func (f *runnerFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.limits, "limits", nil, "run each app within these `LIMITS` for one replica, as in 'cpu=0.5,memory=256Mi,replicas=2', or 'none'; each makes a contender (repeatable)")
	flags.StringVar(&f.runner, "runner", "", "`WHERE` apps run: "+strings.Join(study.Runners, ", ")+" (default: a command as a process, and an image on Docker, or else Podman)")
	_ = cmd.RegisterFlagCompletionFunc("runner", cobra.FixedCompletions(study.Runners, cobra.ShellCompDirectiveNoFileComp))
	flags.StringVar(&f.cluster.Context, "context", "", "for kubernetes: the `CONTEXT` of your kubeconfig (default: the current one)")
	flags.StringVar(&f.cluster.Namespace, "namespace", "", "for kubernetes: the `NAMESPACE` for the pods (default: the context's)")
	flags.IntVar(&f.cluster.Generators, "generators", 0, "for kubernetes: send the load from `N` pods (default 1)")
	flags.StringVar(&f.cluster.AgentImage, "agent-image", "", "for kubernetes: the image, `REF`, of those pods; it has this version of servebench on its PATH")
	for _, name := range clusterFlags {
		flags.Lookup(name).Hidden = !slices.Contains(clusterCommands, cmd.Name())
	}
}

func (f *runnerFlags) override(cmd *cobra.Command, o *study.Overrides) (err error) {
	o.Runner, o.Cluster = f.runner, f.cluster
	for _, name := range []string{"runner", "context", "namespace"} {
		// An unset variable must not choose whatever cluster is current.
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; give it a value, or leave it out", name)
		}
	}
	if cmd.Flags().Changed("generators") && f.cluster.Generators < 1 {
		return fmt.Errorf("--generators takes 1 to %d", study.MaxGenerators)
	}
	for _, text := range f.limits {
		limits, err := study.ParseLimits(text)
		if err == nil && slices.Contains(o.Limits, limits) {
			err = fmt.Errorf("%s is given twice; give each once", limits)
		}
		if o.Limits = append(o.Limits, limits); err != nil {
			return fmt.Errorf("--limits: %w", err)
		}
	}
	return checkCommand(cmd, f.runner)
}

func checkCommand(cmd *cobra.Command, runner string) error {
	if runner == study.RunnerKubernetes && !slices.Contains(clusterCommands, cmd.Name()) {
		return fmt.Errorf("%s does not run in a cluster; give --runner docker, with the same image and limits", cmd.Name())
	}
	return nil
}

// checkCluster refuses the flags beside a plan that a cluster has no use for.
func (f *planFlags) checkCluster(cmd *cobra.Command, s *study.Study) error {
	if s.Method.Runner == study.RunnerKubernetes && cmp.Or(f.listen, f.generator.driver, strings.Join(f.generator.prefixes, "")) != "" {
		return errors.New("in a cluster the load comes from pods; leave out --generator, --driver and --listen, and give --generators N")
	}
	return checkCommand(cmd, s.Method.Runner)
}
