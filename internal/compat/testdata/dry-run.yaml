# Brings out every field of --dry-run --json.
version: 1
description: Every field.
apps:
  - {name: here, command: ./here}
  - {name: absent, command: ./absent, requires: [no-such-program]}
vias: [direct, {kind: go-proxy, pool: 4}]
sweep: {connections: [1, 2]}
