title: Docker
language: container
# A project's own recipe can try other servers, where an image has only its own.
last_resort: true
entries:
  - {files: [Dockerfile], entry: "{{.file}}"}
  - {files: [Containerfile], entry: "{{.file}}"}
settings:
  # gunicorn, uvicorn, Puma and many a Node app take their number of workers from it.
  WEB_CONCURRENCY:
    values: ["{{cores 2}}", "{{cores 1}}", "{{cores 4}}"]
    together: true
servers:
  - name: image
    image: "servebench/{{slug (base .dir)}}"
    build: "{engine} build --tag servebench/{{slug (base .dir)}} --file {{quote .entry}} ."
    env: {WEB_CONCURRENCY: "{{.WEB_CONCURRENCY}}"}
    settings: [WEB_CONCURRENCY]
