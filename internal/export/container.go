package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// containerUnit has an engine run the app's image.
type containerUnit struct {
	Name, Unit, Engine string
	// Run are the further arguments of the engine's run.
	Run     []string
	Secrets map[string]string
	// These are in seconds.
	StopTimeout, RestartDelay float64
}

func (d *deployment) addContainerUnits() error {
	t, port := d.planned, cmp.Or(d.result.Port, topology.UsualPort)
	given, err := t.Container("0.0.0.0", port, nil)
	if err != nil {
		return err
	}
	u := containerUnit{Name: d.Name, Engine: study.RunnerDocker, Secrets: map[string]string{}, StopTimeout: topology.StopTimeout.Seconds(), RestartDelay: topology.RestartDelay.Seconds()}
	if d.run.Versions[study.RunnerPodman] != "" {
		u.Engine = study.RunnerPodman
	}
	words := topology.EngineFlags(t.Limits)
	for _, name := range slices.Sorted(maps.Keys(given.Env)) {
		if value := t.App.Env[name]; strings.Contains(value, record.Mask) || namesService(t.App, value) {
			u.Secrets[name], words = given.Env[name], append(words, "--env", name)
		} else {
			words = append(words, "--env", name+"="+given.Env[name])
		}
	}
	var units []string
	for i, at := range d.replicas() {
		u.Unit, u.Run = d.unitName(i), slices.Concat([]string{"--publish", fmt.Sprint(at.Addr, ":", port)}, words, []string{t.App.Image}, given.Args)
		units = append(units, u.Unit+".service")
		err = cmp.Or(err, d.addTemplate(File{Name: units[i], Install: unitDir + units[i]}, "container.service.tmpl", u))
	}
	d.Steps = append(d.Steps, "systemctl daemon-reload", "systemctl enable --now "+strings.Join(units, " "))
	d.note("The run had the image %s, and sent straight to its container. Here the engine publishes its port, which costs some CPU and latency that were not measured.", cmp.Or(d.result.ImageID, t.App.Image))
	d.note("The server needs %s, and that image under the name %s. A restart refuses requests for a moment; --format kubernetes writes a rolling update that does not.", u.Engine, t.App.Image)
	if d.noteServices(); err != nil || len(u.Secrets) == 0 {
		return err
	}
	return d.addSecrets(u)
}
