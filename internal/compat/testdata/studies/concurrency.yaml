# nginx with Lua against Go, from 100 to 5,000 connections
#
# The published study had Go about 20% behind. It left two things unexplained,
# uneven CPU across nginx workers and connection resets, so read the report's
# CPU per worker and its count of listen queue overflows.
version: 1
name: concurrency
description: >-
  A 512-byte reply from nginx with Lua and from Go, each served directly, with keep-alive and
  with a new connection for each request.

apps:
  - name: nginx-lua
    command: "{servebench} app nginx-lua --size 512"
    requires: [nginx-lua]

  - name: go
    command: "{servebench} app hello --size 512"

vias: [direct]

# One group for each combination.
sweep:
  connections: [100, 1000, 5000]
  keepalive: [true, false]

# The study asks only about throughput.
latency: off

method:
  budget: 20s
  # A private network namespace, with the ports and backlog that 5,000 connections need.
  kernel: tuned

# What --full changes: each published size, for about as long as its million requests took.
full:
  sweep:
    connections: [100, 200, 500, 1000, 2000, 5000]
  method:
    budget: 3m
