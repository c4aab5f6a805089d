title: Flask
language: python
marks:
  - {files: ["*.py", "*/*.py", "*/*/*.py"], matching: '(?m)^\s*(from|import) flask\b'}
entries:
  - files: [wsgi.py, "*/wsgi.py"]
    matching: '(?m)^(app|application)\s*=\s*[\w.]+\('
    entry: "{{module .file}}:{{.match}}"
  - files: ["*.py", "*/__init__.py", "*/app.py", "*/main.py"]
    matching: '(?m)^(\w+)\s*(?::[^=\n]+)?=\s*(?:flask\.)?Flask\('
    entry: "{{module .file}}:{{.match}}"
  - files: ["*.py", "*/__init__.py", "*/app.py", "*/main.py"]
    matching: '(?s)\ndef (create_app|make_app)\(\s*(?:\)|\w+\s*(?::[^=,)]+)?=).*\bFlask\('
    entry: "{{module .file}}:{{.match}}()"
debug:
  - files: ["*.py", "*/*.py", .env, .flaskenv]
    matching: '(?m)^\s*(\w+\.debug|(\w+\.config\[.)?DEBUG(.\])?|FLASK_DEBUG)\s*=\s*(True|true|1)\b'
python: true
in_use_files: [Procfile, Dockerfile, "*compose.y*ml", "*.service", "*.sh", gunicorn.conf.py, uwsgi.ini, "requirements*.txt", pyproject.toml, Pipfile]
settings:
  workers:
    default: 1
    values: ["{{cores 1}}", "{{add (cores 2) 1}}", "{{cores 0.5}}", 1]
    together: true
    in_use: '(?m)\s(?:--workers[= ]|-w ?|--processes[= ])(\d+)\b|^(?:workers|processes) *= *(\d+) *(?:#.*)?$'
  threads:
    default: 1
    values: [1, 64, 4, 16]
    together: true
    in_use: '(?m)--(?:blocking-)?threads[= ](\d+)\b|^threads *= *(\d+) *(?:#.*)?$'
servers:
  - name: gunicorn
    variables: {workers: WEB_CONCURRENCY}
    pip: [gunicorn==27.0.1]
    # Its own config would set threads, logs and a pid file behind our back.
    command: >-
      {{quote .python}} -m gunicorn --config /dev/null --bind {addr} --workers {{.workers}} --threads {{.threads}}
      --worker-class {{if eq .threads "1"}}sync{{else}}gthread{{end}} {{quote .entry}}
    note: '{{if has "gunicorn.conf.py"}}The command leaves out gunicorn.conf.py and its hooks, as the run did.{{end}}'
    settings: [workers, threads]
    reload: HUP
  - name: granian
    pip: [granian==2.8.10]
    command: >-
      {{quote .python}} -m granian --interface wsgi --host {host} --port {port} --workers {{.workers}} --blocking-threads {{.threads}}
      --respawn-failed-workers {{if hasSuffix .entry "()"}}--factory {{end}}{{quote (trimSuffix .entry "()")}}
    settings: [workers, threads]
    reload: HUP
  - name: uwsgi
    pip: [uwsgi==2.0.31]
    speaks: uwsgi
    command: >-
      {{with .venv}}env PATH={{quote .}}/bin:"$PATH" {{end}}uwsgi --socket {addr} --master --die-on-term --need-app --single-interpreter --enable-threads --disable-logging
      --listen 1024 --buffer-size 32768 {{with .venv}}--virtualenv {{quote .}} {{end}}--processes {{.workers}} --threads {{.threads}} --module {{quote .entry}}
    settings: [workers, threads]
    reload: HUP
  - name: uvicorn
    variables: {workers: WEB_CONCURRENCY}
    pip: [uvicorn==0.58.0, httptools==0.9.0, uvloop==0.24.0]
    command: >-
      {{quote .python}} -m uvicorn --interface wsgi --host {host} --port {port} --workers {{.workers}} --no-access-log
      {{if hasSuffix .entry "()"}}--factory {{end}}{{quote (trimSuffix .entry "()")}}
    settings: [workers]
    # A single worker has no parent to take the signal.
    reload: '{{if ne .workers "1"}}HUP{{end}}'
