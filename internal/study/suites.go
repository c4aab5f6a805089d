package study

import (
	"embed"
	"slices"
	"strings"
)

//go:embed suites/*.yaml starter.yaml
var embedded embed.FS

// DefaultSuite is what compare runs when it is given no app.
const DefaultSuite = "hello"

// suiteNames are in the order of the studies that they rerun.
var suiteNames = []string{DefaultSuite, "links", "concurrency", "proxies", "database", "frameworks"}

// SuiteInfo describes a built-in suite.
type SuiteInfo struct {
	Name string `json:"name"`
	// Summary is the question that it asks, from the first line of its file.
	Summary string `json:"summary"`
}

// Suites lists the built-in suites.
func Suites() []SuiteInfo {
	var all []SuiteInfo
	for _, name := range suiteNames {
		text, _ := SuiteText(name)
		first, _, _ := strings.Cut(string(text), "\n")
		all = append(all, SuiteInfo{Name: name, Summary: strings.TrimPrefix(first, "# ")})
	}
	return all
}

// SuiteText returns a suite's study file.
func SuiteText(name string) ([]byte, error) {
	if !slices.Contains(suiteNames, name) {
		return nil, Unknown("suite", name, suiteNames)
	}
	return embedded.ReadFile("suites/" + name + ".yaml")
}

// StarterText returns a study file for users to fill in with their own app.
func StarterText() ([]byte, error) { return embedded.ReadFile("starter.yaml") }
