# Nine Go frameworks against a C++ server
#
# The published study had the C++ server ahead, in a fifth of the memory. Its
# "gin" was really httprouter, iris alone did extra work, and headers differed.
# Here gin and httprouter both run, and all do the same work with the same headers.
version: 1
name: frameworks
description: >-
  An empty reply from each framework, at a pinned version. The C++ server is the ceiling that the
  others are read against. Compare throughput, memory, and the CPU left idle under load.

# Each app is built on first use, into the cache. That fetches Go modules.
apps:
  - name: net-http
    build: "{servebench} app --build net-http"
    command: "{servebench} app net-http"
    requires: [go]
  - name: go-restful
    build: "{servebench} app --build go-restful"
    command: "{servebench} app go-restful"
    requires: [go]
  - name: echo
    build: "{servebench} app --build echo"
    command: "{servebench} app echo"
    requires: [go]
  - name: iris
    build: "{servebench} app --build iris"
    command: "{servebench} app iris"
    requires: [go]
  - name: gin
    build: "{servebench} app --build gin"
    command: "{servebench} app gin"
    requires: [go]
  - name: httprouter
    build: "{servebench} app --build httprouter"
    command: "{servebench} app httprouter"
    requires: [go]
  - name: chi
    build: "{servebench} app --build chi"
    command: "{servebench} app chi"
    requires: [go]
  - name: fasthttp
    build: "{servebench} app --build fasthttp"
    command: "{servebench} app fasthttp"
    requires: [go]
  - name: fiber
    build: "{servebench} app --build fiber"
    command: "{servebench} app fiber"
    requires: [go]
  - name: cpp
    build: "{servebench} app --build cpp"
    command: "{servebench} app cpp"
    requires: [g++]

vias: [direct]

sweep:
  connections: [1024]

# What --full changes: the published 100 s a contender.
full:
  method:
    budget: 1000s
