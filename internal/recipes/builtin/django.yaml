title: Django
like: flask
marks:
  - {files: [manage.py], matching: '(?i)django'}
entries:
  - files: ["*/wsgi.py", wsgi.py]
    matching: get_wsgi_application
    entry: "{{module .file}}:application"
debug:
  - {files: ["*/settings.py", "*/settings/base.py", "*/settings/__init__.py", settings.py], matching: '(?m)^DEBUG\s*=\s*True\b'}
  - {files: [.env], matching: '(?mi)^(DJANGO_)?DEBUG\s*=\s*["'']?(true|1|on)\b'}
servers:
  # Where the project has an asgi.py, uvicorn serves that.
  - name: uvicorn
    variables: {workers: WEB_CONCURRENCY}
    pip: [uvicorn==0.58.0, httptools==0.9.0, uvloop==0.24.0]
    command: >-
      {{quote .python}} -m uvicorn --host {host} --port {port} --workers {{.workers}} --no-access-log
      {{if has (print (replace (trimSuffix .entry "wsgi:application") "." "/") "asgi.py")}}--lifespan off {{quote (replace .entry "wsgi:" "asgi:")}}{{else}}--interface wsgi {{quote .entry}}{{end}}
    settings: [workers]
    reload: '{{if ne .workers "1"}}HUP{{end}}'
notes:
  - Django serves no static files in production. Run collectstatic, and give the via the key static.
