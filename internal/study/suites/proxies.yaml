# Go in front of nginx; nginx, Caddy, HAProxy and Traefik in front of Go
#
# The published study put Go and nginx in front of each other. nginx was the
# faster proxy at 100 connections, and the two were level at 5,000.
version: 1
name: proxies
description: >-
  A 512-byte reply through each proxy. go-proxy-stock is httputil.ReverseProxy as it comes;
  go-proxy has a pool of connections and of buffers. Each app also runs directly, to show what its hop costs.

apps:
  - name: go
    command: "{servebench} app hello --size 512"
    speaks: [http, fcgi]
    vias: [direct, nginx-http, nginx-tls, caddy-http, caddy-fcgi, haproxy-http, traefik-http]

  # nginx as the app: it answers from its config.
  - name: nginx
    command: "{servebench} app nginx-return --size 512"
    requires: [nginx]
    vias:
      - direct
      - name: go-proxy-stock
        kind: go-proxy
        stock: true
      - go-proxy

sweep:
  connections: [100, 1000]

method:
  budget: 1m

# What --full changes: each published size, with the sysctls that 5,000 connections need.
full:
  sweep:
    connections: [100, 200, 500, 1000, 2000, 5000]
  method:
    budget: 5m
    kernel: tuned
