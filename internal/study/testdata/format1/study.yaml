# A study file of format 1 that uses every key. It must open in every later
# version, so leave it as it is: a new key gets a new file.
version: 1
name: shop
description: Every key of format 1.

apps:
  - &shop
    name: shop
    command: ./shop -listen {listen} -cache {CACHE} -pool {DB_POOL}
    dir: app
    env:
      DSN: "{db.dsn}"
      API_KEY: ${SHOP_KEY}
      REGION: ${SHOP_REGION:-north}
      RATIO: 1.10
    build: go build -o shop .
    speaks: [http, fcgi-unix]
    ready: /healthz
    start_timeout: 1m
    requires: [go]
  - <<: *shop
    name: shop-small
    gomaxprocs: 1
    services: [db]
    vias:
      - own
      - {kind: go-proxy, stock: true}
  - name: staging
    url: https://localhost:8443
    vias: direct

vias:
  - direct
  - name: own
    kind: nginx-http
    workers: 2
    pool: 0
    buffering: off
    gzip: on
    template: nginx.conf
  - kind: nginx-fcgi-unix
    params:
      SCRIPT_FILENAME: /srv/index.php

services:
  - name: db
    kind: mariadb
    seed_file: seed.sql
  - name: audit
    kind: mariadb
    seed: CREATE TABLE log (line TEXT);
  - name: cache
    command: redis-server --port {port} --dir {dir}

requests:
  - name: order
    method: POST
    path: /orders?cache={CACHE}
    headers:
      Authorization: Bearer ${SHOP_KEY}
      Content-Type: application/json
    body_file: order.json
    params: {HTTPS: on}
    timeout: 5s
    requests_per_conn: 100
    expect_status: 201
    expect_body: accepted
    http2: false
    insecure: true
    ca_file: ca.pem
  - method: PUT
    path: /cart
    body: '{"item": 7}'

sweep:
  connections: 50
  gomaxprocs: all
  keepalive: true
  vars:
    CACHE: 16

latency:
  off: false
  rate: 250/s
  buckets: [0, 2ms, 1s]

method:
  budget: 45s
  slice: 150ms
  warmup: 1s
  seed: 7
  cpus: 2-5
  kernel: host

knobs:
  DB_POOL: [10, 50]

full:
  sweep:
    connections: [50, 5000]
  method:
    kernel: tuned
