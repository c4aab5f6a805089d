package study

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLimitsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"cpu=0.5":                               "cpu=0.5",
		" Replicas = 2, memory=256m ,CPU=500m ": "cpu=0.5,memory=256Mi,replicas=2",
		"cpu=.25,memory=1024Mi":                 "cpu=0.25,memory=1Gi",
		"memory=500MB,cpu=2.0":                  "cpu=2,memory=500MB",
		"memory=1.5Gi":                          "memory=1536Mi",
		"none":                                  "none",
		"":                                      "not KEY=VALUE",
		"0.5":                                   "not KEY=VALUE",
		"cpu=0,5":                               "0.01 to 1024 cores",
		"cpu=1,5":                               "not KEY=VALUE",
		"cpu=NaN":                               "0.01 to 1024 cores",
		"cpu=5m":                                "0.01 to 1024 cores",
		"cpus=1":                                "cpu",
		"cpu=1,cpu=2":                           "give each by itself",
		"memory=256":                            "give its unit",
		"memory=2Mi":                            "6Mi or more",
		"replicas=0":                            "1 to 64",
	} {
		if l, err := ParseLimits(text); err == nil && l.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %s, %v; want %s", text, l, err, want)
		}
	}
}

func checkLimitsComeBack(t *testing.T, text string) {
	l, err := ParseLimits(text)
	if again, lost := ParseLimits(l.String()); err == nil && (lost != nil || again != l) {
		t.Errorf("%q gives %+v, and its name %q gives %+v, %v", text, l, l.String(), again, lost)
	}
}

func TestANameGivesItsLimitsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(words string) string { all := strings.Fields(words); return all[random.IntN(len(all))] }
	for range 2000 {
		checkLimitsComeBack(t, "cpu="+pick("1 0.333 7.0004 1024 15 .1")+pick("m 0 7")+",memory="+pick("7 6.3 999.999 12345.6")+pick("Mi MB Gi g kB Ki TB"))
	}
}

func FuzzLimits(f *testing.F) {
	f.Add("cpu=500m,memory=1.5Gi,replicas=2")
	f.Fuzz(checkLimitsComeBack)
}

func TestEachLimitMakesAContenderOfEachApp(t *testing.T) {
	s := mustRead(t, oneApp+"limits: ['cpu=1', none, {cpu: 500m, replicas: 2}]")
	equal(t, contenderNames(s.Groups[0]), []string{"app/direct@cpu=1", "app/direct", "app/nginx-http@cpu=1", "app/nginx-http", "app/nginx-http@cpu=0.5,replicas=2"})

	s, err := read(oneApp+"limits: cpu=1", Overrides{Limits: []Limits{{CPU: 2}}, Vias: []string{"caddy-http"}})
	equal(t, err, nil)
	equal(t, contenderNames(s.Groups[0]), []string{"app/caddy-http@cpu=2"})

	s = mustRead(t, "apps: {image: shop}\nlimits: replicas=2\nmethod: {runner: kubernetes, agent_image: agent}")
	equal(t, contenderNames(s.Groups[0]), []string{"app/direct@replicas=2"})
}

func TestWhatCannotRunAsAskedIsRefused(t *testing.T) {
	const cluster = "\nmethod: {runner: kubernetes, agent_image: a}"
	for text, want := range map[string]string{
		"apps: {url: 'http://h/'}\nlimits: cpu=1":                                 "cannot be given limits",
		oneApp + "vias: direct\nlimits: replicas=2":                               "add --via nginx-http",
		oneApp + "limits: [cpu=1, cpu=1000m]":                                     "listed twice",
		oneApp + "method: {runner: docker}":                                       "give --image",
		oneApp + "method: {namespace: a}":                                         "add --runner kubernetes",
		oneApp + cluster:                                                          "a cluster runs images",
		"apps: {command: a, port: 80}":                                            "only an image",
		"apps: {image: --privileged}":                                             "not the name of an image",
		"apps: {image: a, url: 'http://h/'}":                                      "or else an image",
		"apps: {image: a, ref: main}":                                             "nothing builds",
		"apps: {image: a, speaks: http-unix}":                                     "over TCP",
		"apps: {image: a}\nmethod: {runner: process}":                             "cannot start",
		"apps: {image: a}\nmethod: {runner: kubernetes}":                          "--agent-image",
		"apps: {image: a, vias: nginx-http}" + cluster:                            "give --via direct",
		"apps: {image: a}\nlimits: replicas=3\nsweep: {connections: 2}" + cluster: "give -c 3 or more",
		"apps: {image: a, build: make}" + cluster:                                 "does not reach a cluster",
		"apps: {image: a}\nservices: {name: db, kind: redis}" + cluster:           "no service is started",
	} {
		s, err := read(text, Overrides{})
		if err == nil {
			err = s.Validate()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}

func TestAnImagesArgumentsAreWordsAndNothingIsRun(t *testing.T) {
	words, err := Arguments(`serve "a b" --port=$PORT '$HOME' *`, map[string]string{"PORT": "80"})
	equal(t, err, nil)
	equal(t, words, []string{"serve", "a b", "--port=80", "$HOME", "*"})
	for _, command := range []string{"a && b", "$(id)", "$HOME", "$PWD", "a > b", "'a"} {
		if words, err := Arguments(command, nil); err == nil {
			t.Errorf("%s gives %q", command, words)
		}
	}
}
