package record

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/study"
)

func TestMaskTextFindsSecrets(t *testing.T) {
	// Each is a text with the secret at §.
	for _, text := range []string{
		"http://bob:§@db.test/x", "https://§@git.test/", "postgres://app:§@db:5432/x?sslmode=off", "redis://:§@cache",
		"http://a.test/?id=1&access_token=§&b=2", `Get "http://a.test/?apiKey=§": refused`, "/x?key=§",
		"--url=/a?next=/b?token=§", "/x?X-Amz-Signature=§", "user[password]=§&a=b",
		"DSN=app:§@tcp(127.0.0.1:3306)/db ./app", "host=db password=§ user=x", "Server=db;Pwd=§;",
		"PGPASSWORD=§ ./app", "SECRET_KEY_BASE='§' rails s", `AWS_SECRET_ACCESS_KEY="§" ./app`, "STRIPE_KEY=§ x",
		"./app --db-password § -port 1", "./app -v -token §", "./app --api-key=§", "curl -u bob:§ x", "mysql -u root -p§ db",
		"Authorization: Bearer §", "curl -H 'Cookie: §' x", "curl -H 'Token: §' x", "X-Api-Key: §\r\nHost: a", "got X-Auth-Token: § from 1",
		"password: §", "login with password: § failed", `{"user":"a","password":"§"}`, `"{\"token\":\"§\"}"`, "{'secret': '§'}",
		`proxy_set_header Authorization "Basic §";`, "fastcgi_param DB_PASSWORD §;", "CREATE USER a IDENTIFIED BY '§';",
		"redis-server --requirepass §", "DBPASS=§ ./app", "redis-server --masterauth §", "MASTERKEY=§ x", "PASSWORD2=§ x",
		`{"id":1,"token":"§`, `answers "{\"token\":\"§". Check`,
		"<password>§</password>", "form-data; name=\"password\"\r\n\r\n§\r\n--x", "sent bearer § twice",
		"-----BEGIN RSA PRIVATE KEY-----\n§\n-----END RSA PRIVATE KEY-----",
	} {
		want := strings.ReplaceAll(text, "§", Mask)
		if got := MaskText(strings.ReplaceAll(text, "§", "s3cr3tV4lue")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if got := MaskText(want); got != want {
			t.Errorf("masking again turned %q into %q", want, got)
		}
	}
	if got := MaskText("proxy_set_header X-Api-Key letmein;"); got != "proxy_set_header X-Api-Key ***;" {
		t.Errorf("a header's plain value: got %q", got)
	}
	if got := MaskText("DB_PASSWORD_PROD=swordfish"); got != "DB_PASSWORD_PROD=***" {
		t.Errorf("a plain password: got %q", got)
	}
	for _, password := range []string{"p@ss", "a/b+c", "12x/y", "1"} {
		if got := MaskText("mysql://u:" + password + "@db/x"); got != "mysql://u:***@db/x" {
			t.Errorf("password %q: got %q", password, got)
		}
	}
}

func TestMaskTextLeavesInnocentText(t *testing.T) {
	for _, text := range []string{
		"http://127.0.0.1:8080/users/a@b.test?author=ann&sort_key=name&max_tokens=5&key=7", "http://[::1]:80/@me",
		"proxy_pass http://app;", "fastcgi_pass unix:/tmp/a.sock;", "keepalive=300 monkey=1 bypass=2 PWD=/srv", "ssh://root@host",
		"TOKEN_TTL=60 PASSWORD_FILE=/run/pw AUTH=off ./app", "API_TOKEN=$API_TOKEN DB_PASSWORD={db.password} ./app",
		"invalid token: unexpected end of input", "auth: no such user", "docker run -u 1000:1000 -p8080:80 x",
		"proxy_set_header Authorization $http_authorization;", "Authorization: Bearer $TOKEN", "ssl_certificate_key /tmp/key.pem;",
		"c=100 gomaxprocs=1", "p99<20ms,errors<0.1%", "the bearer of bad news", "</script><b>x", "fcgi+unix:///tmp/a.sock",
		"./app --token-bucket 100 --max-tokens 4096 --auth jwt --session 30m", "SESSION_BACKEND=memory AUTH=basic JWT=HS256 ./app",
		"SESSION_ENGINE=django.contrib.sessions.backends.cache", "./app --tls-key ./certs/key.pem --tokenizer bert-base-2", "OLDPWD=/srv",
		"CPU_PIN=1 MAX_KEYS=10000000 ./app --cpu-pin 2",
		"status 401; pass a header with -H 'Accept: text/html'", "Pass them with -H 'Authorization: ...'.", "PASSWORD_MIN=8 PASSWORD_ENCODER=argon2id SESSION_STORAGE=redis_cluster",
	} {
		if got := MaskText(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func secretRun() *Run {
	app := study.App{Name: "shop", Command: "./shop --token flag-secret-1", Env: map[string]string{"DB_PASS": "env secret 2", "MODE": "fast"}}
	return &Run{
		Kind:    KindCompare,
		Command: []string{"servebench", "compare", "-H", "X-Key: header-secret-3", "--header=Cookie: a=cookie-secret-4; b=c", "-HToken:x1y", "--param", "PW=a b"},
		Study: &study.Study{
			Secrets: []string{`file"secret-9`},
			Knobs:   []study.Knob{{Name: "API_TOKEN", Values: []string{"knob-secret-5"}}},
			Groups: []study.Group{{
				Request:    study.Request{Headers: []string{"Authorization: Bearer bearer-secret-6", "Proxy-Authorization: Basic dTpiYXNpYy1zZWNyZXQ="}, Body: []byte(`{"password":"body-secret-7"}`)},
				Contenders: []study.Contender{{App: app}},
			}},
		},
		Groups: []Group{{Contenders: []Contender{{
			Name: "shop/direct", Reason: "rejected bearer-secret-6", Configs: map[string]string{"auth": "x knob-secret-5"},
			Log: []string{"flag-secret-1 env secret 2 env+secret+2 header-secret-3 cookie-secret-4 body-secret-7 inherited-secret-8", `file\"secret-9`, "basic-secret"},
		}}}},
		Warnings: []Warning{{Message: "redirects to /login?u=cookie-secret-4"}},
	}
}

func TestMaskedFollowsSecretsThroughTheRun(t *testing.T) {
	t.Setenv("DEPLOY_TOKEN", "inherited-secret-8")
	run := secretRun()
	before, _ := json.Marshal(run)
	masked := Masked(run)
	data, _ := json.Marshal(masked)
	text := string(data) + string(masked.Study.Groups[0].Request.Body)
	for _, leak := range []string{"secret", "x1y", "a b"} {
		if strings.Contains(text, leak) {
			t.Errorf("%q is left in %s", leak, text)
		}
	}
	for _, kept := range []string{`"MODE":"fast"`, "Authorization: Bearer ***", "shop/direct", "--header=Cookie: ***", `"auth":"x ***"`} {
		if !strings.Contains(text, kept) {
			t.Errorf("%q is missing from %s", kept, text)
		}
	}
	if after, _ := json.Marshal(run); string(after) != string(before) {
		t.Errorf("the run in memory changed: %s", after)
	}
}

func TestWeakPasswordDoesNotEatNames(t *testing.T) {
	masked := Masked(&Run{
		Command: []string{"--app", "DB_PASSWORD=orders TOKEN=postgres SECRET=winner ./app"},
		Groups:  []Group{{Verdict: Verdict{Kind: Winner}, Contenders: []Contender{{Name: "orders/direct", App: "orders", Reason: "postgres and winners"}}}},
	})
	g := masked.Groups[0]
	if c := g.Contenders[0]; c.Name != "orders/direct" || c.Reason != "postgres and winners" || g.Verdict.Kind != Winner {
		t.Errorf("mangled: %+v", g)
	}
	if want := "DB_PASSWORD=*** TOKEN=postgres SECRET=*** ./app"; masked.Command[1] != want {
		t.Errorf("got %q, want %q", masked.Command[1], want)
	}
}

func TestLargeBodyIsSavedAsItsDigest(t *testing.T) {
	run := secretRun()
	run.Study.Groups[0].Request.Body = make([]byte, 1<<20)
	if got := string(Masked(run).Study.Groups[0].Request.Body); !strings.HasPrefix(got, "not saved: 1048576 bytes, sha256 30e14955") {
		t.Errorf("got %.100q", got)
	}
}

const key = "Zq8vK2mXw9pL4tRb7NcY"

func TestABodyThatNamesASecretIsSavedAsItsDigest(t *testing.T) {
	for body, saved := range map[string]bool{
		"user%5Bemail%5D=a&user%5Bpwd%5D=" + key: false, `{"credentials":{"value":"` + key + `"}}`: false,
		`<field name="password" value="` + key + `"/>`: false, "mutation { login(pin: 1234) }": false, "apiKey\n" + key: false,
		"<apiKeys><k>" + key + "</k></apiKeys>":     false,
		`{"author":"ann","max_tokens":5,"key":"a"}`: true, "hello": true,
	} {
		run := Masked(&Run{
			Command:  []string{"servebench", "compare", "--body", body},
			Study:    &study.Study{Groups: []study.Group{{Request: study.Request{Body: []byte(body)}}}},
			Warnings: []Warning{{Message: "the app echoed " + key}},
		})
		wantBody, wantArgument := digestOf([]byte(body)), Mask
		if saved {
			wantBody, wantArgument = body, body
		}
		for _, run := range []*Run{run, Masked(run)} {
			if got := string(run.Study.Groups[0].Request.Body); got != wantBody || run.Command[3] != wantArgument || LacksValues(run.Study) == saved {
				t.Errorf("%q is saved as %q, and in the command as %q", body, got, run.Command[3])
			}
		}
		if strings.Contains(body, key) && strings.Contains(run.Warnings[0].Message, key) {
			t.Errorf("the echo of %q is left", body)
		}
	}
}

func TestWhatACutLeavesOfASecretIsMasked(t *testing.T) {
	masked := func(line string) string {
		return Masked(&Run{Command: []string{"-H", "X-Api-Key: " + key, "--token", "staging-4f9a1c0e"}, Warnings: []Warning{{Message: line}}}).Warnings[0].Message
	}
	for from := range len(key) {
		for to := from + 8; to <= len(key); to++ {
			if got := masked(`got "` + key[from:to] + `..." here`); got != `got "***..." here` {
				t.Fatalf("%q became %q", key[from:to], got)
			}
		}
	}
	if got := masked("bad_key" + key[:9]); got != "bad_key***" {
		t.Errorf("got %q", got)
	}
	if text := "staging, staging-db and Zq8vK"; masked(text) != text {
		t.Errorf("got %q", masked(text))
	}
}

func TestAPieceOfAVariableIsNoSecretInANameOrAPath(t *testing.T) {
	masked := Masked(&Run{
		Study:  &study.Study{Secrets: []string{"/usr/local/node20", "images/shop-r7k2x9-slim"}},
		Groups: []Group{{Contenders: []Contender{{Name: "r7k2x9/direct", App: "r7k2x9", Reason: "node20 ended"}}}},
	})
	if c := masked.Groups[0].Contenders[0]; c.Name != "r7k2x9/direct" || c.App != "r7k2x9" || c.Reason != "node20 ended" {
		t.Errorf("mangled: %+v", c)
	}
}

func TestSweptValuesStayApart(t *testing.T) {
	// list splits at spaces, and reads ~ as one.
	list := func(text string) []string {
		return strings.Split(strings.NewReplacer(" ", ",", "~", " ").Replace(text), ",")
	}
	for _, c := range []struct{ name, values, secrets, want string }{
		{"AUTH", "jwt basic", "", "jwt basic"},
		{"AUTH", "signed-cookie oauth2-pkce", "", "signed-cookie oauth2-pkce"},
		{"DB_PASSWORD", "Tr0ub4dor QwErTyUiOp", "", "***#1 ***#2"},
		{"PASSWORD", "short long", "", "short long"},
		{"API_TOKEN", key + " x" + strings.ToLower(key), "", "***#1 ***#2"},
		{"AUTH", "Basic~dXNlcjpodW50ZXIy Bearer~" + key, "", "Basic~***#1 Bearer~***#2"},
		{"TENANT", "first-tenant second-tenant", "second-tenant", "first-tenant ***#2"},
	} {
		values, wants := list(c.values), list(c.want)
		run := &Run{Study: &study.Study{Secrets: strings.Fields(c.secrets)}}
		for _, value := range values {
			name := c.name + "=" + value
			run.Study.Groups = append(run.Study.Groups, study.Group{Name: name, Vars: map[string]string{c.name: value}})
			run.Groups = append(run.Groups, Group{Name: name})
		}
		tuned := &Run{Command: []string{"--knob", c.name + "=" + strings.Join(values, ",")}, Study: &study.Study{Secrets: run.Study.Secrets}}
		if got, want := Masked(tuned).Command[1], c.name+"="+strings.Join(wants, ","); got != want {
			t.Errorf("the knob is %q, want %q", got, want)
		}
		masked := Masked(Masked(run))
		for i, want := range wants {
			if name, value := masked.Groups[i].Name, masked.Study.Groups[i].Vars[c.name]; name != c.name+"="+want || value != want {
				t.Errorf("the group %q has %q, want %q", name, value, want)
			}
		}
		if !PlanStandsFor(masked.Study, run.Study) {
			t.Errorf("%+v does not stand for its plan", masked.Study)
		}
	}
}

func TestASavedRunDoesNotDependOnItsReadersEnvironment(t *testing.T) {
	data, err := Marshal(&Run{Kind: KindCompare, Groups: []Group{{Name: "checkout-42"}}})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("DEPLOY_TOKEN", "checkout-42")
	run, err := decode(data)
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := Marshal(run); string(again) != string(data) {
		t.Errorf("it reads %s", again)
	}
}

func TestAPlanStandsOnlyForItself(t *testing.T) {
	plan := func(command, body string) *study.Study {
		return &study.Study{Groups: []study.Group{{Request: study.Request{Body: []byte(body)}, Contenders: []study.Contender{{App: study.App{Command: command}}}}}}
	}
	typed := plan("./shop --auth jwt -n 1", `{"password":"x"}`)
	for saved, want := range map[*study.Study]bool{
		plan("./shop --auth *** -n 1", `{"password":"***"}`):                 true,
		plan("./shop --auth jwt -n 1", digestOf([]byte(`{"password":"x"}`))): true,
		plan("./shop --auth jwt -n 1", digestOf([]byte(`{"password":"y"}`))): false,
		plan("./shop --auth ***", `{"password":"***"}`):                      false,
		plan("./shop --auth *** -n 2", `{"password":"***"}`):                 false,
		plan("./shop --auth *** -n 1", `{"pass":"***"}`):                     false,
		plan("./shop --auth jwt -n 1", ""):                                   false,
	} {
		if PlanStandsFor(saved, typed) != want {
			t.Errorf("%+v: want %t", saved.Groups[0], want)
		}
	}
}

func FuzzMaskText(f *testing.F) {
	f.Add("a=b -H 'X: y' http://u:p@h")
	f.Fuzz(func(t *testing.T, s string) {
		if got := MaskText("http://u:s3cr3tV4lue@h/ " + s); strings.Contains(got, "s3cr3tV4lue") {
			t.Errorf("the password is left in %q", got)
		}
	})
}

func TestAStudyFileIsSavedWholeOrNotAtAll(t *testing.T) {
	for text, kept := range map[string]bool{
		"headers:\n  Authorization: Bearer ${API_KEY}\n":                                                  true,
		"env: {DB_PASSWORD: \"${DB_PASSWORD}\", N: 3}\n":                                                  true,
		"headers: {Authorization: abc}\n":                                                                 false,
		"body: |\n  password:\n    hunter\n":                                                              false,
		"env: {TOKEN: \"${TOKEN:-abc}\"}\n":                                                               false,
		"env: {TOKEN: \"${PART}abc\"}\n":                                                                  false,
		"env: {API_KEYS: \"${API_KEYS:-9f8e7d6c5b4a3210}\"}\n":                                            false,
		"full: {env: {KEY: 9f8e7d6c5b4a3210}}\n":                                                          false,
		"env:\n  SESSION_BACKEND: memory\n  DB_PASSWORD: \"{db.password}\"\nvars: {AUTH: [jwt, basic]}\n": true,
		"vars: {DB_PASSWORD: [one, two]}\n":                                                               false,
		"# the tenant is acme-4711\n":                                                                     false,
		"url: postgres://app:xyz@db/shop\n":                                                               false,
		strings.Repeat("# a long comment\n", 5000):                                                        false,
	} {
		run := Masked(&Run{Study: &study.Study{Secrets: []string{"acme-4711"}}, StudyFile: &StudyFile{Path: "s.yaml", Text: text}})
		if got := Masked(run).StudyFile.Text; (got == text) != kept || !kept && got != "" {
			t.Errorf("%.60q was saved as %.60q", text, got)
		}
	}
}

func TestTextIsMaskedBeforeItIsCut(t *testing.T) {
	const phrase = "correct horse battery staple"
	g := study.Group{Request: study.Request{Headers: []string{"X-Api-Key: " + phrase}}}
	for at := longestLogLine - len(phrase); at < longestLogLine; at++ {
		c := Contender{Log: []string{strings.Repeat(".", at) + phrase + strings.Repeat(".", 100)}, Reason: `a body with "no: correct horse batt"`}
		got := Masked(&Run{Study: &study.Study{Groups: []study.Group{g}}, Groups: []Group{{Contenders: []Contender{c}}}}).Groups[0].Contenders[0]
		if strings.Trim(got.Log[0], ".*") != "" || len(got.Log[0]) > longestLogLine+3 || got.Reason != `a body with "no: ***"` {
			t.Fatalf("%s\n%s", got.Log[0], got.Reason)
		}
	}
	if got := SecretsOf(g, nil).Mask("bad key " + phrase); got != "bad key ***" {
		t.Error(got)
	}
}
