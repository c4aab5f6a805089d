title: Rack
language: ruby
entries:
  - {files: [config.ru], entry: config.ru}
debug:
  - {files: [config/environments/production.rb], matching: '(?m)^\s*config\.(consider_all_requests_local\s*=\s*true|cache_classes\s*=\s*false|enable_reloading\s*=\s*true)'}
in_use_files: [Procfile, Dockerfile, config/puma.rb]
settings:
  workers:
    default: 1
    values: ["{{cores 1}}", "{{add (cores 2) 1}}", "{{cores 0.5}}", 1]
    together: true
    in_use: '(?m)\s(?:--workers[= ]|-w ?)([1-9]\d*)\b|^workers +(?:ENV.fetch\("\w+"\W+)?([1-9]\d*)[ )}]*$'
  threads:
    default: 5
    values: [1, 64, 4, 16]
    together: true
    in_use: '(?m)(?:--threads[= ]\d+:|-t \d+:|^threads +\d+, *|RAILS_MAX_THREADS\W+)(\d+)'
servers:
  - name: puma
    requires: '{{if has "Gemfile"}}bundle{{else}}puma{{end}}'
    note: Install Puma, or with a Gemfile run bundle install. The command leaves out any config/puma.rb, as the run did.
    # The project's own config is left out, since it names a port and a pid file.
    command: >-
      {{if has "Gemfile"}}bundle exec {{end}}puma --config - --environment production --bind tcp://{addr}
      --workers {{if eq .workers "1"}}0{{else}}{{.workers}}{{end}} --threads {{.threads}}:{{.threads}} {{quote .entry}}
    # Before version 7, a kept connection can hold a thread while other requests wait.
    unpooled: true
    settings: [workers, threads]
    reload: USR2
