version: 1
name: vias
description: Each via, each setting and each kind of app.

apps:
  - name: hello
    command: "{servebench} app hello"
    speaks: [http, http-unix, fcgi, fcgi-unix]
    services: []
    vias: [direct, nginx-http, nginx-http-unix, nginx-fcgi, nginx-fcgi-unix, nginx-tls, caddy-http, caddy-fcgi, haproxy-http, traefik-http, go-proxy]
  - name: set
    command: "{servebench} app hello"
    speaks: [http, fcgi]
    services: []
    vias:
      - {kind: nginx-http, workers: 2, pool: 0, buffering: off, gzip: on}
      - {kind: nginx-fcgi, pool: 8, buffering: off, params: {SCRIPT_FILENAME: /srv/my app/$index.php}}
      - {name: own, kind: nginx-http, template: own.conf}
      - {kind: caddy-http, workers: 2, pool: 0, buffering: off, gzip: on}
      - {kind: caddy-fcgi, params: {SCRIPT_FILENAME: /srv/my app/$index.php}}
      - {kind: haproxy-http, workers: 2, pool: 0, gzip: on}
      - {kind: traefik-http, workers: 2, pool: 0, gzip: on}
      - {kind: go-proxy, stock: true}
      - {name: nginx-front, kind: nginx-http, tls: on, http2: on}
      - {name: caddy-front, kind: caddy-http, tls: on, http2: on}
      - {name: haproxy-front, kind: haproxy-http, tls: on, http2: on}
      - {name: traefik-front, kind: traefik-http, tls: on, http2: on}
  - name: shop
    command: "cd {dir} && LISTEN={listen} {servebench} app hello"
    env: {DSN: "{db.dsn}", REGION: 100% "north", API_KEY: not-a-real-key}
    gomaxprocs: 3
    services: [db]
    vias: direct
  - name: http
    url: ${RUNNING_HTTP:-http://app.example:8080}
    vias: [nginx-http, caddy-http, haproxy-http, traefik-http]
  - name: https
    url: ${RUNNING_HTTPS:-https://app.example}
    vias: [nginx-http, caddy-http, haproxy-http, traefik-http]
  - name: fcgi
    url: ${RUNNING_FCGI:-fcgi://app.example}
    vias: [nginx-fcgi, caddy-fcgi]

services:
  - {name: db, kind: mariadb, seed: CREATE TABLE item (id INT);}

sweep: {connections: 4}
latency: {off: true}
method: {budget: 1s, warmup: 10ms, kernel: host}
