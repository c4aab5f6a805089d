package study

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// A file gives either a study that can be run, or an error that names the file.
func checkAnyInput(t *testing.T, data []byte) {
	t.Helper()
	s, err := parse("s.yaml", "testdata/format1", data, Overrides{})
	var bad *Error
	switch {
	case err == nil && s.Validate() != nil:
		t.Fatalf("%q opened, but: %v", data, s.Validate())
	case err != nil && (!errors.As(err, &bad) || bad.File != "s.yaml"):
		t.Fatalf("%q: %v does not name the file", data, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range sampleFiles(f) {
		f.Add(text)
	}
	f.Add([]byte("a: &a {b: !!str 1, ? c : d}\n<<: [*a]\n"))
	f.Fuzz(checkAnyInput)
}

func TestDamagedFilesNeverCrash(t *testing.T) {
	t.Setenv("SHOP_KEY", "k-123456")
	random := rand.New(rand.NewPCG(1, 2))
	scraps := strings.Split("[|]|{|}|: |- |&a |*a|!|!!str |\t|\n|\"|'|#|<<: |? |~|---\n|>|%|,|{CACHE}|\xff", "|")
	files := sampleFiles(t)
	for range 3000 {
		text := string(files[random.IntN(len(files))])
		for range 1 + random.IntN(3) {
			at := random.IntN(len(text))
			text = text[:at] + scraps[random.IntN(len(scraps))] + text[min(len(text), at+random.IntN(12)):]
		}
		checkAnyInput(t, []byte(text))
	}
}

func TestAnyTextAndSweepSurvive(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	letters := []rune("ab 01:#-'\"\\$&*![],|>%@`\t\né世😀")
	for range 300 {
		value := make([]rune, random.IntN(12))
		for i := range value {
			value[i] = letters[random.IntN(len(letters))]
		}
		quoted, _ := json.Marshal(string(value))
		connections, values := random.Perm(5)[:1+random.IntN(5)], random.Perm(4)[:1+random.IntN(4)]
		for i := range connections {
			connections[i]++
		}
		lists := strings.ReplaceAll(fmt.Sprintf("{connections:_%v,vars:_{N:_%v}}", connections, values), " ", ", ")
		s := mustRead(t, fmt.Sprintf("%s    env:\n      V: %s\nsweep: %s\n", oneApp, quoted, strings.ReplaceAll(lists, "_", " ")))

		equal(t, len(s.Groups), len(connections)*len(values))
		for i, g := range s.Groups {
			equal(t, g.Connections, connections[i%len(connections)])
			equal(t, g.Contenders[0].App.Env, map[string]string{"V": string(value), "N": fmt.Sprint(values[i/len(connections)])})
		}
	}
}

func TestEveryStyleOfQuotingKeepsTheText(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	letters := []rune("ab  01:#-'\"\\&*![],|>%@\t\té世")
	for range 500 {
		value := "x"
		for range random.IntN(10) {
			value += string(letters[random.IntN(len(letters))])
		}
		for _, written := range []string{
			"'" + strings.ReplaceAll(value, "'", "''") + "'",
			`"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(value) + `"`,
			"|-\n        " + value,
		} {
			s, err := read(oneApp+"    env:\n      V: "+written+"\n      W: w\n", Overrides{})
			if err != nil {
				t.Errorf("%q: %v", written, err)
			} else if env := s.Groups[0].Contenders[0].App.Env; env["V"] != value || env["W"] != "w" {
				t.Errorf("%q was read as %q", written, env)
			}
		}
	}
}
