title: FastAPI
like: flask
marks: []
entries:
  - files: ["*.py", "*/main.py", "*/app.py", "*/__init__.py"]
    matching: '(?m)^(app)\s*(?::[^=\n]+)?=\s*(?:fastapi\.)?FastAPI\('
    entry: "{{module .file}}:{{.match}}"
  - files: ["*.py", "*/main.py", "*/app.py", "*/__init__.py"]
    matching: '(?m)^(\w+)\s*(?::[^=\n]+)?=\s*(?:fastapi\.)?FastAPI\('
    entry: "{{module .file}}:{{.match}}"
debug:
  - {files: ["*.py", "*/*.py"], matching: 'FastAPI\([^)]*debug\s*=\s*True'}
# It is ASGI, which uWSGI and gunicorn's sync and gthread workers do not speak.
without: [gunicorn, granian, uwsgi, uvicorn]
servers:
  - name: uvicorn
    variables: {workers: WEB_CONCURRENCY}
    pip: [uvicorn==0.58.0, httptools==0.9.0, uvloop==0.24.0]
    command: "{{quote .python}} -m uvicorn --host {host} --port {port} --workers {{.workers}} --no-access-log {{quote .entry}}"
    settings: [workers]
    reload: '{{if ne .workers "1"}}HUP{{end}}'
  - name: granian
    pip: [granian==2.8.10]
    command: "{{quote .python}} -m granian --interface asgi --host {host} --port {port} --workers {{.workers}} --respawn-failed-workers {{quote .entry}}"
    settings: [workers]
    reload: HUP
  - name: gunicorn
    variables: {workers: WEB_CONCURRENCY}
    pip: [uvicorn-worker==0.4.0, gunicorn==27.0.1, uvicorn==0.58.0, httptools==0.9.0, uvloop==0.24.0]
    command: "{{quote .python}} -m gunicorn --config /dev/null --bind {addr} --workers {{.workers}} --worker-class uvicorn_worker.UvicornWorker {{quote .entry}}"
    note: '{{if has "gunicorn.conf.py"}}The command leaves out gunicorn.conf.py and its hooks, as the run did.{{end}}'
    settings: [workers]
    reload: HUP
