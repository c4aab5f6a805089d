package apps

import (
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/tools"
)

func TestFrameworksAnswerAlike(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out fetching and building every framework")
	}
	t.Parallel()
	if got := len(Frameworks()); got != 9 {
		t.Errorf("%d frameworks are embedded, want 9", got)
	}
	want := http.Header{"Content-Type": {"text/plain"}, "Content-Length": {"0"}}
	for _, name := range append(Frameworks(), CPP) {
		t.Run(name, func(t *testing.T) {
			must(Build(t.Context(), name, io.Discard))
			for _, scheme := range []string{"http", "http+unix"} {
				c := startApp(t, scheme, name).dial(t)
				for range 2 {
					header := c.send(get).expect("").Header
					if _, err := http.ParseTime(header.Get("Date")); err != nil {
						t.Errorf("Date: %v", err)
					}
					if header.Del("Date"); !reflect.DeepEqual(header, want) {
						t.Errorf("the headers are %v, want %v", header, want)
					}
				}
			}
		})
	}
}

// The published study raced httprouter under the name of gin.
func TestEachFrameworkIsWhatItsNameSays(t *testing.T) {
	for _, name := range Frameworks() {
		source := string(must(recipeFor(name)).files["main.go"])
		_, imported, _ := strings.Cut(source, `"github.com/`)
		imported, _, _ = strings.Cut(imported, `"`)
		if name == "net-http" && imported == "" {
			continue
		}
		if strings.Count(source, `"github.com/`) != 1 || !strings.Contains(imported+"/", "/"+name+"/") {
			t.Errorf("%s imports %q", name, imported)
		}
	}
}

func TestBuildIsCachedBySource(t *testing.T) {
	t.Setenv("SERVEBENCH_CACHE", t.TempDir())
	var progress strings.Builder
	first := must(Build(t.Context(), "net-http", &progress))
	t.Setenv("PATH", "")
	if again := must(Build(t.Context(), "net-http", &progress)); again != first || progress.String() != "building net-http\n" {
		t.Errorf("got %s, then %s, and %q", first, again, &progress)
	}
	var missing *tools.MissingError
	if _, err := Build(t.Context(), CPP, io.Discard); !errors.As(err, &missing) || missing.Name != "g++" {
		t.Errorf("without a compiler: %v", err)
	}

	r := must(recipeFor("chi"))
	before := r.key()
	if r.files["go.mod"] = append(r.files["go.mod"], '\n'); r.key() == before {
		t.Error("a changed go.mod kept its key")
	}
}
