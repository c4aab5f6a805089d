package study

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"
)

// sampleFiles are the suites, the starter as written and with every line in use, and the file of format 1.
func sampleFiles(t testing.TB) [][]byte {
	t.Helper()
	t.Setenv("API_KEY", "k-123456")
	t.Setenv("SHOP_KEY", "k-123456")
	starter, _ := StarterText()
	commented := regexp.MustCompile(`(?m)^( *)# ( *(- )?[\w-]+:( .*)?)$`)
	format1, err := os.ReadFile("testdata/format1/study.yaml")
	if err != nil {
		t.Fatal(err)
	}
	files := [][]byte{starter, commented.ReplaceAll(starter, []byte("$1$2")), format1}
	for _, suite := range Suites() {
		text, _ := SuiteText(suite.Name)
		files = append(files, text)
	}
	return files
}

// validator checks YAML against the schema, as an editor would.
func validator(t *testing.T) func(text []byte) error {
	t.Helper()
	data, _ := Schema()
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	compiler := jsonschema.NewCompiler()
	if err == nil {
		err = compiler.AddResource("study.schema.json", doc)
	}
	if err != nil {
		t.Fatal(err)
	}
	compiled := compiler.MustCompile("study.schema.json")
	return func(text []byte) error {
		var value any
		if err := yaml.Unmarshal(text, &value); err != nil {
			t.Fatal(err)
		}
		return compiled.Validate(value)
	}
}

func TestSchemaAndParserAcceptTheSamples(t *testing.T) {
	validate := validator(t)
	for _, text := range sampleFiles(t) {
		if err := validate(text); err != nil {
			t.Errorf("%.40q: %v", text, err)
		}
		if _, err := parse("s.yaml", "testdata/format1", text, Overrides{}); err != nil {
			t.Errorf("%.40q: %v", text, err)
		}
	}
}

func TestSchemaAndParserRefuseTheSameSlips(t *testing.T) {
	validate := validator(t)
	for _, slip := range []string{
		"colour: red", "version: 2", "    comand: x", "    url: http://localhost", "    speaks: [ftp]", "vias: [{kind: nginx}]",
		"vias: [{kind: nginx-http, pool: -1}]", "sweep: {connections: [0]}", "sweep: {connections: []}", "sweep: {gomaxprocs: many}",
		"method: {budget: 30}", "latency: sometimes", "requests: {body: a, body_file: b}", "full: {name: x}", "full: {method: {kernel: x}}",
	} {
		if _, err := read(oneApp+slip, Overrides{}); err == nil || validate([]byte(oneApp+slip)) == nil {
			t.Errorf("%q passes the schema or the parser (%v)", slip, err)
		}
	}
}

func TestShippedSchemaIsCurrent(t *testing.T) {
	data, err := Schema()
	if err != nil {
		t.Fatal(err)
	}
	matchFile(t, "../../docs/study.schema.json", data)
}

func TestManualHasEveryKeyAndValidExamples(t *testing.T) {
	t.Setenv("API_KEY", "k-123456")
	manual, err := os.ReadFile("../../docs/study-files.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range []schema{
		documentShape.schema, appShape.schema, viaObject.schema, serviceShape.schema,
		requestShape.schema, sweepShape.schema, latencyObject.schema, methodShape.schema,
	} {
		for key := range object["properties"].(schema) {
			if !bytes.Contains(manual, []byte("`"+key+"`")) {
				t.Errorf("the manual lacks the key %s", key)
			}
		}
	}
	for _, block := range strings.Split(string(manual), "```yaml\n")[1:] {
		example, _, _ := strings.Cut(block, "```")
		if !strings.Contains(example, "apps:") {
			example = oneApp + example
		}
		if _, err := parse("example", "testdata/format1", []byte(example), Overrides{}); err != nil {
			t.Errorf("%v\n%s", err, example)
		}
	}
}
