version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable: [copyloopvar, depguard, durationcheck, errorlint, misspell, nolintlint, unconvert, wastedassign]
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
        - os.Remove
        - os.RemoveAll
        - (net/http.ResponseWriter).Write
        - (*text/tabwriter.Writer).Flush
    # Each rule lists all that its packages may import of this module. docs/architecture.md says why.
    depguard:
      rules:
        standard-library-only:
          files: ["**/fcgi/*.go", "**/serve/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/servebench/servebench/fcgi]
        public:
          files: ["**/load/*.go", "!$test"]
          list-mode: lax
          allow:
            - &input github.com/servebench/servebench/internal/input$
          deny: [&ours {pkg: github.com/servebench/servebench, desc: see docs/architecture.md}]
        leaves:
          files: ["**/internal/format/*.go", "**/internal/input/*.go", "**/internal/stats/*.go", "**/internal/gitcopy/*.go", "**/internal/warning/*.go", "**/internal/progress/*.go", "**/internal/host/*.go", "**/internal/cgroup/*.go", "**/internal/topology/endpoint/*.go", "!$test"]
          list-mode: lax
          allow:
            - &format github.com/servebench/servebench/internal/format$
            - &warning github.com/servebench/servebench/internal/warning$
            - &cgroup github.com/servebench/servebench/internal/cgroup$
          deny: [*ours]
        programs:
          files: ["**/internal/programs/**", "!$test"]
          list-mode: lax
          allow:
            - &folders github.com/servebench/servebench/internal/programs/
            - &endpoint github.com/servebench/servebench/internal/topology/endpoint$
            - *warning
            - *input
          deny: [*ours, {pkg: os/exec, desc: a folder plans; the runner starts}]
        traffic:
          files: ["**/internal/traffic/*.go", "!$test"]
          list-mode: lax
          allow: [*input, *format, github.com/servebench/servebench/load$]
          deny: [*ours, {pkg: os/exec, desc: nothing in a recording is run}]
        recipes:
          files: ["**/internal/recipes/*.go", "!$test"]
          list-mode: lax
          allow: [*input, *format]
          deny: [*ours, {pkg: os/exec, desc: nothing in a project is run before the user is asked}]
        plans:
          files: ["**/internal/study/*.go", "**/internal/tools/*.go", "!$test"]
          list-mode: lax
          allow:
            - &programs github.com/servebench/servebench/internal/programs$
            - &program github.com/servebench/servebench/internal/programs/program$
            - *endpoint
            - &host github.com/servebench/servebench/internal/host$
            - *input
            - &recipes github.com/servebench/servebench/internal/recipes$
            - &traffic github.com/servebench/servebench/internal/traffic$
            - &load github.com/servebench/servebench/load$
          deny: [*ours]
        dialect:
          files: ["**/internal/dialect/*.go", "!$test"]
          list-mode: lax
          allow: [*load]
          deny: [*ours, {pkg: os, desc: it only reads words}]
        topology:
          files: ["**/internal/topology/*.go", "!$test"]
          list-mode: lax
          allow:
            - &study github.com/servebench/servebench/internal/study$
            - *programs
            - *program
            - *endpoint
            - *load
          deny: [*ours, {pkg: os, desc: a topology is a pure function}]
        running:
          files: ["**/internal/generator/*.go", "**/internal/runner/*.go", "**/internal/runner/relay/*.go", "**/internal/runner/process/*.go", "**/internal/runner/process/keeper/*.go", "**/internal/runner/kubernetes/**", "!$test"]
          list-mode: lax
          allow:
            - &runner github.com/servebench/servebench/internal/runner$
            - &keeper github.com/servebench/servebench/internal/runner/process/keeper$
            - github.com/servebench/servebench/internal/runner/kubernetes/inpod$
            - *cgroup
            - *format
            - &relay github.com/servebench/servebench/internal/runner/relay$
            - &generator github.com/servebench/servebench/internal/generator$
            - *traffic
            - &topology github.com/servebench/servebench/internal/topology$
            - *study
            - &tools github.com/servebench/servebench/internal/tools$
            - *host
            - &gitcopy github.com/servebench/servebench/internal/gitcopy$
            - *program
            - *endpoint
            - *warning
            - *load
          deny: [*ours]
        record:
          files: ["**/internal/record/*.go", "!$test"]
          list-mode: lax
          allow: [*study, *program, *warning, *format, *input, *load]
          deny: [*ours]
        judging-and-wording:
          files: ["**/internal/judge/*.go", "**/internal/finding/*.go", "**/internal/answer/*.go", "!$test"]
          list-mode: lax
          allow:
            - &record github.com/servebench/servebench/internal/record$
            - &finding github.com/servebench/servebench/internal/finding$
            - &stats github.com/servebench/servebench/internal/stats$
            - *study
            - *warning
            - *format
            - *load
          deny: [*ours, {pkg: os, desc: these do no I/O}]
        measuring:
          files: ["**/internal/race/*.go", "**/internal/capacity/*.go", "**/internal/tune/*.go", "**/internal/soak/*.go", "**/internal/drill/*.go", "!$test"]
          list-mode: lax
          allow:
            - &race github.com/servebench/servebench/internal/race$
            - *runner
            - github.com/servebench/servebench/internal/capacity$
            - *recipes
            - *programs
            - *relay
            - *generator
            - *traffic
            - &judge github.com/servebench/servebench/internal/judge$
            - *finding
            - &answer github.com/servebench/servebench/internal/answer$
            - *record
            - *stats
            - *topology
            - *endpoint
            - *study
            - *tools
            - *host
            - *warning
            - *format
            - *load
          deny: [*ours]
        report:
          files: ["**/internal/report/*.go", "!$test"]
          list-mode: lax
          allow: [*record, *format]
          deny: [*ours]
        after-a-run:
          files: ["**/internal/diff/*.go", "**/internal/export/*.go", "**/internal/advise/*.go", "!$test"]
          list-mode: lax
          allow: [*record, *recipes, *judge, *stats, *topology, *study, *programs, *program, *endpoint, *warning, *format, *load]
          deny: [*ours]
        doctor:
          files: ["**/internal/doctor/*.go", "!$test"]
          list-mode: lax
          allow: [*topology, *study, *programs, *tools, *host]
          deny: [*ours]
        only-a-session-chooses-the-runner:
          files: ["**/internal/**", "**/apps/**", "!**/internal/session/*.go", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/runner/process$, desc: use the interface in runner}
            - {pkg: github.com/servebench/servebench/internal/runner/kubernetes$, desc: use the interface in runner}
        only-the-cli-starts-a-session:
          files: ["**/internal/**", "**/apps/**", "!**/internal/cli/*.go", "!$test"]
          deny: [{pkg: github.com/servebench/servebench/internal/session, desc: see docs/architecture.md}]
        nothing-imports-the-cli:
          files: ["**/internal/**", "**/apps/**", "!$test"]
          deny: [{pkg: github.com/servebench/servebench/internal/cli, desc: only main and tests import cli}]
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `.*Close` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
