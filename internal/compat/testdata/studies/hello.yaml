# A Go app, alone and behind nginx over each link
#
# This is what "servebench compare" runs when it is given nothing.
version: 1
name: hello
description: >-
  A Go handler that returns 12 bytes, served directly and behind nginx. The app hello answers
  FastCGI with servebench's own server; hello-stdlib is the same handler on Go's net/http/fcgi.

apps:
  # With no vias of its own, an app gets direct, and nginx over each link that it speaks.
  - name: hello
    command: "{servebench} app hello"
    speaks: [http, http-unix, fcgi, fcgi-unix]

  - name: hello-stdlib
    command: "{servebench} app hello --stdlib-fcgi"
    speaks: [fcgi, fcgi-unix]

# What --full changes: long enough to tell close contenders apart.
full:
  method:
    budget: 5m
