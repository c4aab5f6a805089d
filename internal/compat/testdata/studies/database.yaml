# Go with MariaDB behind nginx: does the link still matter?
#
# The published study had FastCGI over a unix socket winning, the opposite of
# the links suite's study. It also counted 1,607 error responses as throughput.
version: 1
name: database
description: >-
  One SELECT a request and a 162-byte reply, over three nginx links, at 100 requests a second and
  at saturation. The app database answers FastCGI with servebench's own server, and
  database-stdlib with Go's net/http/fcgi, as the published study did.

apps:
  - name: database
    command: "{servebench} app database"
    speaks: [http, fcgi, fcgi-unix]
    env:
      MYSQL_DSN: "{db.dsn}"

  - name: database-stdlib
    command: "{servebench} app database --stdlib-fcgi"
    speaks: [fcgi, fcgi-unix]
    env:
      MYSQL_DSN: "{db.dsn}"

vias: [nginx-http, nginx-fcgi, nginx-fcgi-unix]

# Each contender gets its own MariaDB, in a private directory, measured as a tier.
services:
  - name: db
    kind: mariadb
    seed: |
      CREATE TABLE items (id INT PRIMARY KEY, name VARCHAR(100) NOT NULL);
      INSERT INTO items VALUES (1, 'first item');

sweep:
  connections: [100]

# The published rate and histogram.
latency:
  rate: 100
  buckets: [0, 2ms, 4ms, 6ms]

method:
  budget: 1m

# What --full changes: the load is already the published one, so only its length.
full:
  method:
    budget: 5m
