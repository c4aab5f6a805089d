package study

import (
	"testing"
	"time"
)

func TestSuitesAreShortAndSafeByDefault(t *testing.T) {
	files, _ := embedded.ReadDir("suites")
	equal(t, len(Suites()), len(files))
	for _, suite := range Suites() {
		s, err := Load(suite.Name, Overrides{})
		if err != nil {
			t.Fatal(err)
		}
		full, err := Load(suite.Name, Overrides{Full: true})
		if err != nil {
			t.Fatal(err)
		}
		equal(t, s.Name, suite.Name)
		if short, long := underLoad(s), underLoad(full); short > 3*time.Minute || long <= short {
			t.Errorf("%s is under load for %v, and %v with --full", s.Name, short, long)
		}
		for _, size := range []*Study{s, full} {
			for _, g := range size.Groups {
				if g.Connections > 1024 && size.Method.Kernel != KernelTuned {
					t.Errorf("%s opens %d connections on the host's network", s.Name, g.Connections)
				}
			}
		}
	}
}

func underLoad(s *Study) (total time.Duration) {
	for _, g := range s.Groups {
		total += g.TimeUnderLoad()
	}
	return total
}

func TestDefaultSuiteStartsWithTheFiveVias(t *testing.T) {
	s, err := Load(DefaultSuite, Overrides{})
	if err != nil {
		t.Fatal(err)
	}
	equal(t, contenderNames(s.Groups[0]), []string{
		"hello/direct", "hello/nginx-http", "hello/nginx-http-unix", "hello/nginx-fcgi", "hello/nginx-fcgi-unix",
		"hello-stdlib/nginx-fcgi", "hello-stdlib/nginx-fcgi-unix",
	})
}
