package tune

import (
	"debug/buildinfo"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/internal/study"
)

// isGo says whether a running app has a process that was built by Go. Where
// there is no /proc, it goes by the programs that the app's command names.
func isGo(app study.App, tiers []stack.TierUsage) bool {
	if strings.Contains(app.Command, "{servebench} app hello") {
		return true
	}
	var programs []string
	for _, tier := range tiers {
		for _, process := range tier.Processes {
			if tier.Name == "app" {
				programs = append(programs, fmt.Sprintf("/proc/%d/exe", process.PID))
			}
		}
	}
	if runtime.GOOS != "linux" {
		for word := range strings.FieldsSeq(app.Command) {
			onPath, _ := exec.LookPath(word)
			programs = append(programs, onPath, filepath.Join(app.Dir, word))
		}
	}
	for _, program := range programs {
		if _, err := buildinfo.ReadFile(program); err == nil {
			return true
		}
	}
	return false
}
