# Go alone or behind nginx, with equal headers, by GOMAXPROCS
#
# The published study had FastCGI far behind HTTP, and blamed Go's FastCGI
# server. Its first figures were wrong: gzip was on, and upstream keep-alive off.
version: 1
name: links
description: >-
  A 12-byte reply with equal header bytes on every path. The app hello answers FastCGI with
  servebench's own server, and hello-stdlib with Go's net/http/fcgi, as the published study did.
  nginx-http-mistake is that study's first try: gzip on, and no upstream keep-alive.

apps:
  - name: hello
    command: "{servebench} app hello --pad-headers 141"
    speaks: [http, http-unix, fcgi, fcgi-unix]

  - name: hello-stdlib
    command: "{servebench} app hello --pad-headers 141 --stdlib-fcgi"
    speaks: [fcgi, fcgi-unix]

# Each app is raced over those whose link it speaks.
vias:
  - direct
  - nginx-http
  - nginx-http-unix
  - nginx-fcgi
  - nginx-fcgi-unix
  - name: nginx-http-mistake
    kind: nginx-http
    gzip: true
    pool: 0

# wrk asked for no compression, so the body is the same on every path.
requests:
  - headers: ["Accept-Encoding: identity"]

# One group for each value. "all" is one thread for each server CPU.
sweep:
  connections: [100]
  gomaxprocs: [1, all]

# What --full changes: the published 5,000 connections, sysctls and 30 s a contender.
full:
  sweep:
    connections: [5000]
  method:
    budget: 4m
    kernel: tuned
