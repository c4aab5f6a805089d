#   servebench compare examples/gzip.yaml
description: What does gzip cost, and what does it save? Put your own app in, since that depends on its pages.
apps: {name: hello, command: "{servebench} app hello --size 16384"}
vias:
  - {name: plain, kind: nginx-http}
  - {name: gzip, kind: nginx-http, gzip: true}
