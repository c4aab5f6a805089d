package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/internal/warning/warningtest"
)

func TestOneRaceHoldsBothSidesOfEachFront(t *testing.T) {
	d, _ := adviceDesk(t)
	d.write("fronts.yaml", `apps: {command: "`+helloApp+` --size 4400"}
requests: {streams: 2}
vias:
  - {name: plain, kind: nginx-http}
  - {name: gzip, kind: nginx-http, gzip: true}
  - {name: tls, kind: nginx-http, tls: true}
  - {name: h2, kind: nginx-http, tls: true, http2: true}`)
	run := d.saved(0, quickly("fronts.yaml", "--out", "run")...)
	g := run.Groups[0]
	wantStatuses(t, g, "app/plain ok", "app/gzip ok", "app/tls ok", "app/h2 ok")
	plain, gzip, tls, h2 := g.Contenders[0], g.Contenders[1], g.Contenders[2], g.Contenders[3]
	if gzip.BytesPerResponse > plain.BytesPerResponse/4 || tls.BytesPerResponse <= plain.BytesPerResponse || tls.Path[0].Link != "https" || tls.Path[0].HTTP2 || !h2.Path[0].HTTP2 {
		t.Errorf("bytes %v, %v and %v; paths %v and %v", plain.BytesPerResponse, gzip.BytesPerResponse, tls.BytesPerResponse, tls.Path, h2.Path)
	}
	if run.Host.Engine != "portable" || g.Params.Engine != "portable" || g.Params.Connections != 4 || g.Params.Streams != 2 {
		t.Errorf("engine %s, %+v", run.Host.Engine, g.Params)
	}
	for _, format := range []string{"text", "md", "html"} {
		out, _ := d.run(0, "report", "run", "--format", format)
		wantText(t, out, "on the wire", "2 to an HTTP/2 connection")
	}
	if alone := d.saved(0, quickly("fronts.yaml", "--via", "plain", "--streams", "1")...); alone.Host.Engine != "epoll" {
		t.Errorf("plain HTTP alone got %s", alone.Host.Engine)
	}
	d.write("many.yaml", `apps: {command: "`+helloApp+`"}
requests: [{name: h2, http2: true, streams: 130}, {name: h1}]
vias: [{kind: nginx-http, workers: 2}, haproxy-http]`)
	many := d.saved(0, quickly("many.yaml")...)
	wantStatuses(t, many.Groups[0], "app/nginx-http ok", "app/haproxy-http ok")
	if got := many.Groups[0].Params.Engine + " " + many.Groups[1].Params.Engine; got != "portable epoll" || warningOf(&many, "few-connections").Code != "" {
		t.Errorf("%s, %+v", got, many.Warnings)
	}
}

func TestUWSGIRacesBehindNginx(t *testing.T) {
	d, _ := adviceDesk(t)
	d.write("app.py", "def application(env, start):\n    start('200 OK', [])\n"+
		"    return [' '.join(env.get(k, '-') for k in 'PATH_INFO QUERY_STRING HTTP_X_FORWARDED_FOR HTTP_PROXY OWN'.split()).encode()]\n")
	app := "'" + tooltest.Need(t, "uwsgi") + "' --socket {addr} --wsgi-file app.py --disable-logging --die-on-term"
	run := d.saved(0, quickly("--app", app, "--speaks", "uwsgi", "--path", "/a%20b?c", "-H", "Proxy: x", "-H", "X-Forwarded-For: x", "--param", "OWN=1",
		"--expect-body", "/a b c 127.0.0.1 - 1", "--out", "run")...)
	if wantStatuses(t, run.Groups[0], "uwsgi/nginx-uwsgi ok"); warningOf(&run, warning.NoUpstreamKeepalive.Code).Code != "" {
		t.Error("a pool is advised, which nginx does not have for uwsgi")
	}
	d.run(0, "export", "run", "--out", "e")
	files := script(t, d.dir, "cat e/*")
	if wantText(t, files, "uwsgi_pass app;", "--socket 127.0.0.1:9000"); strings.Contains(files, "Environment=GOMAXPROCS") || strings.Contains(files, "Environment=LISTEN") {
		t.Errorf("the unit has variables that Python does not read:\n%s", files)
	}
}

// fpm has two workers, and serves www/index.php.
func (d studyDesk) fpm() string {
	d.write("fpm.conf", "error_log = /dev/stderr\n[www]\nlisten = ${ADDR}\npm = static\npm.max_children = 2\n")
	d.write("www/index.php", `<?php echo "from ", "PHP";`)
	return fmt.Sprintf(`ADDR={addr} '%s' -n -F -R -p {dir} -y "$PWD/fpm.conf"`, tooltest.Need(d.t, "php-fpm"))
}

func TestPHPRacesWithNoPoolAndIsAdvisedNone(t *testing.T) {
	d, _ := adviceDesk(t)
	d.write("php.yaml", fmt.Sprintf("apps: {command: %q, speaks: fcgi}\nvias: [nginx-fcgi, {name: said, kind: nginx-fcgi, pool: 0}]\n"+
		"requests: {params: {SCRIPT_FILENAME: %q}, expect_body: from PHP}", d.fpm(), filepath.Join(d.dir, "www/index.php")))
	run := d.saved(0, quickly("php.yaml", "-c", "16", "--out", "run")...)
	wantStatuses(t, run.Groups[0], "app/nginx-fcgi ok", "app/said ok")
	if w := warningOf(&run, "unpooled"); fmt.Sprint(w.Contenders) != "[app/nginx-fcgi]" || warningOf(&run, warning.NoUpstreamKeepalive.Code).Code != "" {
		t.Errorf("%+v", run.Warnings)
	}
	d.run(0, "export", "run", "--contender", "nginx-fcgi", "--out", "e")
	wantText(t, script(t, d.dir, "cat e/nginx.conf"), "fastcgi_keep_conn off")
}

func TestDebiansDefaultSiteRacesWithItsPHPSnippet(t *testing.T) {
	d, _ := adviceDesk(t)
	site, err := os.ReadFile(filepath.Join("/", tools.Unpacked(tooltest.Need(t, "nginx")), "etc/nginx/sites-available/default"))
	if err != nil {
		t.Fatal(err)
	}
	// As its comments say to.
	d.write("default", regexp.MustCompile(`(?s)#(location ~ \\\.php.*?)#(\tinclude .*?)#(\tfastcgi_pass unix.*?)#(\})`).ReplaceAllString(string(site), "$1$2$3$4"))
	args := quickly("--app", d.fpm(), "--speaks", "fcgi-unix", "--via", "nginx-conf", "--nginx-conf", "default", "--path", "/index.php", "--expect-body", "from PHP", "-c", "8")
	run := d.saved(0, append(args, "--nginx-root", "www")...)
	if wantStatuses(t, run.Groups[0], "php-fpm/nginx-conf ok"); warningOf(&run, warning.NoUpstreamKeepalive.Code).Code != "" {
		t.Error("a pool is advised for php-fpm")
	}
}

const ownConf = `user nobody nogroup;
worker_processes auto;
pid OUT/nginx.pid;
error_log OUT/error.log;
events { worker_connections 256; }
http {
    include mime.types;
    log_format own '$remote_addr "$request"';
    access_log OUT/access.log own;
    client_body_temp_path OUT/body;
    proxy_cache_path OUT/cache keys_zone=pages:1m;
    resolver OTHER;
    include /etc/nginx/sites-enabled/*;
}`

const ownSite = `upstream shop { server OTHER fail_timeout=0; server unix:OUT/shop.sock; keepalive 8; }
server { listen OTHER; server_name shop.test; return 301 https://$host$request_uri; }
server {
    listen 443 ssl;
    http2 on;
    server_name shop.test;
    ssl_certificate /etc/letsencrypt/live/shop.test/fullchain.pem;
    ssl_certificate_key /etc/letsencrypt/live/shop.test/privkey.pem;
    include /etc/letsencrypt/options-shop.test.conf;
    root OUT;
    access_log OUT/shop.log own buffer=1k;
    location / { try_files $uri @app; mirror /copy; }
    location = /copy { internal; proxy_pass http://OTHER; }
    location @app {
        include proxy_params;
        proxy_set_header Authorization "Bearer Zq8vK2mXw9pL";
        proxy_store on;
        if ($arg_token != "qwertyuiop1") { set $api_token "asdfghjkl2"; }
        uwsgi_param DB_PASSWORD zxcvbnm;
        add_header X-Tag Mn4Bv6Cx8Zl0Kj2Hg4Fd;
        proxy_pass http://shop;
    }
}`

func TestAnOwnConfigRacesAndTouchesNothingThatItNames(t *testing.T) {
	d, _ := adviceDesk(t)
	out, other := t.TempDir(), startLoadServer(t, loadHello)
	named := strings.NewReplacer("OUT", out, "OTHER", strings.TrimPrefix(other.URL, "http://"))
	d.write("etc/nginx.conf", named.Replace(ownConf))
	d.write("etc/sites-available/shop", named.Replace(ownSite))
	script(t, d.dir, "mkdir etc/sites-enabled; ln -s /etc/nginx/sites-available/shop etc/sites-enabled")
	d.write("own.tmpl", named.Replace("server { listen {{.Listen}}; access_log OUT/template.log; location / { include proxy_params; include mime.types; proxy_pass http://{{.Upstream}}; } }"))
	d.write("own.yaml", "apps: {command: '"+helloApp+"'}\nvias: [direct, {name: template, kind: nginx-http, template: own.tmpl}]")
	args := quickly("own.yaml", "--nginx-conf", "etc/nginx.conf", "--path", "/page", "--out", "run")
	_, refusal := d.run(2, args...)
	wantText(t, refusal, "could be at 127.0.0.1:", "--nginx-upstream")
	run := d.saved(0, append(args, "--nginx-upstream", "shop")...)
	wantStatuses(t, run.Groups[0], "app/direct ok", "app/template ok", "app/nginx-conf ok")
	if left, _ := os.ReadDir(out); len(left) > 0 || other.requests.Load() > 0 {
		t.Errorf("it wrote %v, and sent %d requests elsewhere", left, other.requests.Load())
	}
	if front := run.Groups[0].Contenders[2].Path[0]; front.Link != "https" || !front.HTTP2 {
		t.Errorf("%+v", front)
	}
	d.holdsNone("run", "Zq8vK2mXw9pL", "qwertyuiop1", "asdfghjkl2", "zxcvbnm", "Mn4Bv6Cx8Zl0Kj2Hg4Fd", "keys_zone=***")
	report, _ := d.run(0, "report", "run")
	wantText(t, report, "sites-enabled/shop:4: listen 443 ssl is now listen 127.0.0.1:", "nginx.conf:3: pid", "sites-enabled/shop:17: proxy_store on is left out")
	exported, _ := d.run(0, "export", "run", "--contender", "nginx-conf", "--out", "e")
	wantText(t, strings.Join(strings.Fields(exported), " "), "nginx keeps your own config")
}

func TestAnOwnConfigJoinsTheAppsOfFlagsToo(t *testing.T) {
	d, env := adviceDesk(t)
	d.write("site", "upstream blue { server a:1; keepalive 8; }\nproxy_cache_path /a keys_zone=z:1m;\n"+
		`server { set $to blue; proxy_http_version 1.1; proxy_set_header Connection ""; location / { proxy_pass http://$to; }`+
		`location /cached { proxy_pass http://blue; proxy_cache z; proxy_cache_valid 1h; } }`)
	plan, _ := d.run(0, "compare", "--dry-run", "--nginx-conf", "site", "--url", strings.TrimPrefix(env[0], "URL="))
	wantText(t, plan, "/direct", "/nginx-conf", "site:1: server a:1 is now server 127.0.0.1:")
	run := d.saved(0, quickly("--app", helloApp, "--nginx-conf", "site")...)
	wantStatuses(t, run.Groups[0], "hello/direct ok", "hello/nginx-http ok", "hello/nginx-conf ok")
	cached := d.saved(0, quickly("--app", helloApp, "--nginx-conf", "site", "--via", "nginx-conf", "--path", "/cached")...)
	if warningOf(&run, "app-bypassed").Code+warningOf(&run, warning.NoUpstreamKeepalive.Code).Code != "" || warningOf(&cached, "app-bypassed").Code == "" {
		t.Errorf("%+v\nand from the cache: %+v", run.Warnings, cached.Warnings)
	}
	if soaked := d.saved(0, "soak", "-d", "200ms", "--warmup", "20ms", "--app", helloApp, "--nginx-conf", "site"); soaked.Soak.Contender != "hello/nginx-conf" {
		t.Errorf("%s was soaked", soaked.Soak.Contender)
	}
}

func TestAdviceOnFrontsWorks(t *testing.T) {
	d, env := adviceDesk(t)
	d.write("two", "server { server_name a; location / { proxy_pass http://a:1; } }\nserver { server_name b; location / { proxy_pass http://b:1; } }")
	d.write("files", "server { root /no/such/root; location / { try_files /robots.txt =404; } location /api { proxy_pass http://a:1; } }")
	d.write("www/robots.txt", "none")
	d.write("mapped", "server { location / { proxy_set_header A $own; proxy_pass http://a:1; } }")
	d.write("nginx.conf", "events {} http { map $uri $own { default 1; } include mapped; }")
	d.run(0, quickly("--app", helloApp, "--via", "direct,nginx-http,caddy-http", "--out", "run")...)
	d.run(0, quickly("--url", strings.TrimPrefix(env[0], "URL="), "--via", "nginx-http", "--out", "running")...)
	follow(t, d.dir, env, map[string]string{
		`sb $PLAN --nginx-conf two [|--nginx-server b]`:                                           "choose with --nginx-server",
		`sb $PLAN --nginx-server b [|--nginx-conf two]`:                                           "add --nginx-conf FILE",
		`sb $PLAN --via nginx-conf [|--nginx-conf files]`:                                         "give it with --nginx-conf",
		`sb $RACE --app "$HELLO" --via nginx-conf --nginx-conf files [|--nginx-root www]`:         "give --nginx-root",
		`study '{apps: {command: x}, vias: {kind: nginx-conf, conf: two[|, server: a]}}'`:         "the key server",
		`sb $RACE --app "$HELLO" --via nginx-conf --nginx-conf [mapped|nginx.conf]`:               "give the whole nginx.conf",
		`sb $PLAN --streams 4 [|--http2]`:                                                         "add --http2",
		`sb load -n1 $URL [--streams 4|]`:                                                         "leave --streams out",
		`sb export run --site --out a --contender [caddy-http|nginx-http]`:                        "choose another with --contender",
		`sb export run --domain a.test --out b --contender [direct|nginx-http]`:                   "choose another with --contender",
		`sb export run --contender nginx-http --out c[1|2 --site]`:                                "export with --site",
		`sb export run --contender nginx-http --site --out d[1|2 --domain a.test]`:                "Name it with --domain",
		`sb export run --contender nginx-http --out e[1|2 --cores 8; grep -q 'es 8;' e2/ng*]`:     "give --cores",
		`sb export running --out f[1|2 --domain a.test; grep -q 'Host .http_host' f2/nginx.conf]`: "name the site with --domain",
		`sb export run --out g --name [ssh|shop]`:                                                 "give --name",
	})
}

func TestUnlikeOrIdleSettingsAreWarnedOf(t *testing.T) {
	d, _ := adviceDesk(t)
	url := startLoadServer(t, func(_ int64, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("hello ", 100)) }).URL
	d.write("unlike.yaml", "apps: {name: a, url: '"+url+"'}\nvias: [{kind: nginx-http, gzip: true, workers: 2, pool: 8}, {kind: traefik-http, gzip: true, pool: 8}]")
	given := func(run record.Run, w warning.Warning) (names []string) {
		for _, got := range run.Warnings {
			if warningtest.Is(got, w) {
				names = append(names, got.Contenders...)
			}
		}
		return names
	}
	both := d.saved(0, quickly("unlike.yaml")...)
	alone := d.saved(0, quickly("unlike.yaml", "--via", "nginx-http", "-H", "Accept-Encoding: br")...)
	got := fmt.Sprint(given(both, warning.UnlikePool), given(both, warning.UnlikeGzip), given(both, warning.Uncompressed), given(alone, warning.UnlikePool), given(alone, warning.Uncompressed))
	if got != "[a/nginx-http] [a/traefik-http] [] [] [a/nginx-http]" || warningOf(&alone, "unlike-settings").Code != "" || warningOf(&both, "uncompressed").Code != "" {
		t.Error(got)
	}
}
