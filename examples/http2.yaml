#   servebench compare examples/http2.yaml
description: HTTP/2 against HTTP/1.1, both over TLS and with as many requests in flight.
apps: {name: hello, command: "{servebench} app hello"}
vias:
  - {name: http1, kind: nginx-http, tls: true}
  - {name: http2, kind: nginx-http, tls: true, http2: true}
requests: {streams: 10}
