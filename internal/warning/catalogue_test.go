package warning

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func codes() []string {
	all := map[string]bool{}
	for _, w := range Catalogue {
		all[w.Code] = true
	}
	return slices.Sorted(maps.Keys(all))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestTheManualListsEveryCodeAndNoOther(t *testing.T) {
	table, firstCell, code := regexp.MustCompile(`(?m)^\| Warning \|.*\n(\|.*\n)+`), regexp.MustCompile(`(?m)^\|[^|]*`), regexp.MustCompile("`([^`]+)`")
	documented := map[string]bool{}
	for _, page := range []string{"guide.md", "load.md", "ci.md"} {
		for _, cell := range firstCell.FindAllString(table.FindString(read(t, "../../docs/"+page)), -1) {
			for _, match := range code.FindAllStringSubmatch(cell, -1) {
				documented[match[1]] = true
			}
		}
	}
	if got := slices.Sorted(maps.Keys(documented)); !slices.Equal(got, codes()) {
		t.Errorf("the manual has\n%v\nand the catalogue\n%v", got, codes())
	}
}

// The tests that fire a warning are beside the code that decides on it. This one keeps a new code from coming without.
func TestEveryCodeIsExpectedByATest(t *testing.T) {
	var tests strings.Builder
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			tests.WriteString(read(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, code := range codes() {
		if !strings.Contains(tests.String(), `"`+code+`"`) {
			t.Errorf("no test expects %s", code)
		}
	}
}

// go vet cannot check these calls, since their formats are not constants.
func TestEveryUseFillsInEveryVerb(t *testing.T) {
	verbs, parse := map[string]int{}, func(path string) *ast.File {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	// The catalogue is in the order of its declarations.
	ast.Inspect(parse("catalogue.go"), func(n ast.Node) bool {
		if spec, ok := n.(*ast.ValueSpec); ok {
			verbs[spec.Names[0].Name] = strings.Count(strings.ReplaceAll(Catalogue[len(verbs)].Message, "%%", ""), "%")
		}
		return true
	})
	unused := maps.Clone(verbs)
	paths, _ := filepath.Glob("../*/*.go")
	deeper, _ := filepath.Glob("../*/*/*.go")
	for _, path := range slices.DeleteFunc(append(paths, deeper...), func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		given := map[ast.Node]int{}
		ast.Inspect(parse(path), func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.CallExpr:
				if method, ok := n.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "With" {
					given[method.X] = len(n.Args)
				}
			case *ast.SelectorExpr:
				if want, ok := verbs[n.Sel.Name]; ok && types.ExprString(n.X) == "warning" {
					delete(unused, n.Sel.Name)
					if given[n] != want {
						t.Errorf("%s gives %s %d values for %d verbs", path, n.Sel.Name, given[n], want)
					}
				}
			}
			return true
		})
	}
	if len(unused) > 0 {
		t.Errorf("nothing gives %v", slices.Sorted(maps.Keys(unused)))
	}
}

// A test that follows a warning's advice is in an advice_test.go, and names the warning.
func TestEveryFlagThatIsAdvisedIsFollowedByATest(t *testing.T) {
	var tests string
	for _, pattern := range []string{"../*/advice*_test.go", "../*/*/advice*_test.go"} {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			tests += read(t, path)
		}
	}
	flag := regexp.MustCompile(` --?[a-zA-Z]|template|keepalive N`)
	for i, name := range regexp.MustCompile(`(?m)^\t(\w+) += `).FindAllStringSubmatch(read(t, "catalogue.go"), -1) {
		followed := regexp.MustCompile(`\bwarning\.` + name[1] + `\b`).MatchString(tests)
		if flag.MatchString(Catalogue[i].Message) && !followed {
			t.Errorf("no test follows the advice of %s", name[1])
		}
	}
}
