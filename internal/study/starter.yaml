# A servebench study: which apps to start, the ways to reach them, and the load.
#
#   servebench compare study.yaml --dry-run   checks this file and prints the plan
#   servebench compare study.yaml             runs it
#   servebench init --schema                  prints a JSON Schema for your editor
#
# Relative paths start from this file. Remove a line's "# " to use it.
version: 1
description: How should my app be served?

apps:
  - name: myapp
    # Put your own command here, such as ./myapp -port {port}. It is run by sh.
    # {port}, {addr}, {socket} and {listen} are filled in; PORT and LISTEN are set.
    command: "{servebench} app hello"
    # The links that it can listen on: http, http-unix, fcgi, fcgi-unix.
    speaks: [http]
    # build: go build -o myapp .
    # dir: .
    # ready: /healthz
    # start_timeout: 1m
    # env:
    #   LOG_LEVEL: warn
    #   API_KEY: ${API_KEY}
    #   DATABASE: "{db.dsn}"

# Each app is raced over every via whose link it speaks. The other kinds are
# nginx-http-unix, nginx-fcgi, nginx-fcgi-unix, nginx-tls, caddy-http,
# caddy-fcgi, haproxy-http, traefik-http and go-proxy.
vias:
  - direct
  - nginx-http
  # - name: nginx-no-pool
  #   kind: nginx-http
  #   pool: 0

# Each request has its own groups. ${NAME} comes from your environment.
requests:
  - path: /
    # method: POST
    # headers:
    #   Authorization: Bearer ${API_KEY}
    # body: '{"id": 1}'
    # expect_status: 200

# Each contender gets its own copy of a service, measured as a tier.
# services:
#   - name: db
#     kind: mariadb
#     seed: CREATE TABLE items (id INT PRIMARY KEY);

# One group for each combination. Your own vars are filled in as {NAME}.
# sweep:
#   connections: [10, 100]
#   gomaxprocs: [1, all]
#   keepalive: [true, false]
#   vars:
#     CACHE_MB: [16, 256]

# Latency is compared at one rate that every contender holds.
# latency:
#   rate: 500
#   buckets: [0, 1ms, 5ms, 20ms]

# The budget is the time under load for one group.
# method:
#   budget: 45s

# Settings of your own for "servebench tune" to search, starting from the first.
# knobs:
#   DB_POOL: [10, 50, 200]

# What --full changes.
# full:
#   method:
#     budget: 5m
