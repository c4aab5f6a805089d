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
    # Data flows study → stack → race → judge → record → report.
    # docs/architecture.md says why each package may import what it does.
    depguard:
      rules:
        standard-library-only:
          files: ["**/fcgi/*.go", "**/serve/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/servebench/servebench/fcgi]
        public:
          files: ["**/load/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/servebench/servebench/internal/input]
          deny:
            - {pkg: github.com/servebench/servebench/internal, desc: a public package stands alone}
        leaves:
          files: ["**/internal/stats/*.go", "**/internal/tools/*.go", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench, desc: stats and tools import nothing of this module}
        nothing-imports-the-cli:
          files: ["**/internal/**", "**/apps/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/cli, desc: only main and tests import cli}
        study:
          files: ["**/internal/study/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/race, desc: a study is a plan; it runs nothing}
            - {pkg: github.com/servebench/servebench/internal/report, desc: only the saved run reaches a report}
        stack-and-race:
          files: ["**/internal/stack/**", "**/internal/race/**", "**/internal/host/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/report, desc: only the saved run reaches a report}
        stack:
          files: ["**/internal/stack/**", "**/internal/host/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/race, desc: the race drives the stack}
        judging-and-wording:
          files: ["**/internal/judge/**", "**/internal/finding/**", "**/internal/answer/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/race, desc: these are given what the race measured}
            - {pkg: github.com/servebench/servebench/internal/stack, desc: these start nothing}
            - {pkg: github.com/servebench/servebench/internal/host, desc: these read nothing of the machine}
            - {pkg: github.com/servebench/servebench/internal/report, desc: only the saved run reaches a report}
            - {pkg: os, desc: these do no I/O}
        record:
          files: ["**/internal/record/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/stack, desc: a saved run is plain data}
            - {pkg: github.com/servebench/servebench/internal/race, desc: a saved run is plain data}
            - {pkg: github.com/servebench/servebench/internal/report, desc: a saved run is plain data}
        report:
          files: ["**/internal/report/**", "!$test"]
          deny:
            - {pkg: github.com/servebench/servebench/internal/study, desc: a report reads only the saved run}
            - {pkg: github.com/servebench/servebench/internal/stack, desc: a report reads only the saved run}
            - {pkg: github.com/servebench/servebench/internal/race, desc: a report reads only the saved run}
  exclusions:
    rules:
      - linters: [errcheck]
        text: 'Error return value of `.*Close` is not checked'

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt]
