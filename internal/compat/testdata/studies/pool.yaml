# Does the size of nginx's upstream pool matter at thousands of connections?
#
#   servebench compare examples/pool.yaml
version: 1
name: pool

apps:
  - name: hello
    command: "{servebench} app hello"

vias:
  - direct
  # The default pool has an idle connection for each client.
  - nginx-http
  - {name: pool-300, kind: nginx-http, pool: 300}
  - {name: pool-32, kind: nginx-http, pool: 32}

sweep:
  connections: [1000, 5000]

latency: off

method:
  budget: 1m
  # Several times the queueing delay, so that the pool reaches a steady state.
  slice: 2s
  kernel: tuned
