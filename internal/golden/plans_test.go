package golden

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

// A plan names the programs that are missing, so these need what scripts/test installs.
func TestPlans(t *testing.T) {
	here, err := os.Getwd()
	must(t, err)
	plan := func(args ...string) string {
		return strings.ReplaceAll(string(tooltest.Output(t, 0, append([]string{"compare", "--dry-run", "--json", "--seed", "7"}, args...)...)), here, "DIR")
	}
	got := map[string]string{
		"default.json": plan(),
		"vias.json":    plan(everyVia),
		"two-apps.json": plan("--name", "old", "--app", "./old -port {port}", "--name", "new", "--app", "./new -port {port}",
			"--via", "direct,nginx-http", "--ready", "/healthz", "--warmup", "2s", "--budget", "1m"),
		"request.json": plan("--url", "http://app.example:8080", "--via", "direct", "--path", "/orders", "-m", "post",
			"-H", "Content-Type: application/json", "--body", `{"item":7}`, "--expect-status", "201", "--timeout", "5s", "--rate", "250"),
		"fastcgi.json": plan("--url", "fcgi://app.example", "--via", "direct,nginx-fcgi", "--param", "SCRIPT_FILENAME=/srv/index.php"),
		"sweep.json":   plan("--via", "direct", "-c", "10,100", "--no-keepalive", "--no-latency"),
	}
	// internal/compat holds the suites' studies, which are most of these documents.
	for _, suite := range []string{"concurrency", "database", "frameworks", "hello", "links", "proxies"} {
		got["suite-"+suite+".json"] = withoutStudy(t, plan(suite))
	}
	got["suite-and-flag.json"] = withoutStudy(t, plan("concurrency", "--no-keepalive"))
	matches(t, "plans", got)
}

func withoutStudy(t *testing.T, plan string) string {
	var fields map[string]json.RawMessage
	must(t, json.Unmarshal([]byte(plan), &fields))
	delete(fields, "study")
	rest, err := json.MarshalIndent(fields, "", "  ")
	must(t, err)
	return string(rest) + "\n"
}
