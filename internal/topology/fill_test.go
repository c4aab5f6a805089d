package topology

import (
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

// forms are ways to write a placeholder; each prints its value between brackets.
var forms = []string{
	`printf %s [{v}]`, `printf %s "[{v}]"`, `printf %s '[{v}]'`, `printf %s "$(printf %s [{v}])"`,
	`printf %s "$(printf %s "[{v}]")"`, `: "it's" 'a"' \'; printf %s [{v}]`, "# it's\nprintf %s [{v}]",
	`(printf %s "["{v}']')`, `case a in a) printf %s [{v}];; esac`,
}

func TestValuesSurviveTheShell(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{" ", "'", `"`, "$HOME", "`", `\`, "\n", ";", "(", ")", "*", "#", "{v}", "é", "a", "~"}
	script, want := "set -f\n", ""
	for range 100 {
		value := ""
		for range random.IntN(6) {
			value += pieces[random.IntN(len(pieces))]
		}
		for _, form := range forms {
			script += fillCommand(form, map[string]string{"v": value}) + "\n"
			want += "[" + value + "]"
		}
	}
	cmd := exec.Command("/bin/sh")
	cmd.Stdin = strings.NewReader(script)
	if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
		t.Errorf("%v\ngot  %q\nwant %q", err, got, want)
	}
}

func TestOtherBracesAreLeftAlone(t *testing.T) {
	const command = `echo ${port} "${port}" {a,b} {} '{"port": 1}' {unknown}`
	if got := fillCommand(command, map[string]string{"port": "1"}); got != command {
		t.Errorf("got %s", got)
	}
}

func FuzzFillCommand(f *testing.F) {
	for _, form := range forms {
		f.Add(form)
	}
	f.Fuzz(func(t *testing.T, command string) {
		if got := fillCommand(command, nil); got != command {
			t.Errorf("%q became %q", command, got)
		}
	})
}
