version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - lll
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    lll: { line-length: 120, tab-width: 4 }
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^migrate\.(Explain|NewPlan|NewPlanFrom|GroupPlan\.OpenPorts)$
          msg: report lays out answers, and runs no solver
    depguard:
      rules:
        library:
          files: ["**/migrate/**", "!$test"]
          deny:
            - pkg: github.com/nsgtidy/nsgtidy/azure
              desc: migrate reaches Azure only through its Store interface
            - pkg: github.com/Azure
              desc: migrate reaches Azure only through its Store interface
        azure:
          files: ["**/azure/*.go", "!$test"]
          list-mode: lax
          allow:
            - github.com/nsgtidy/nsgtidy/migrate/armtemplate
            - github.com/nsgtidy/nsgtidy/migrate/nsg
            - github.com/nsgtidy/nsgtidy/migrate/parallel
            - github.com/nsgtidy/nsgtidy/migrate/paths
            - github.com/nsgtidy/nsgtidy/migrate/textfile
          deny:
            - { pkg: github.com/nsgtidy/nsgtidy/migrate, desc: azure knows the values of nsg and no stage }
        simulator:
          files: ["**/azure/armsim/**", "!$test"]
          deny:
            - { pkg: github.com/nsgtidy/nsgtidy, desc: the simulator shares no code with what it tests }
        values:
          files: ["**/migrate/nsg/*.go", "!$test"]
          deny:
            - { pkg: os, desc: nsg does no I/O }
            - { pkg: net/http, desc: nsg does no I/O }
            - { pkg: github.com/nsgtidy/nsgtidy, desc: nsg comes before every stage }
        judge:
          files: ["**/migrate/internal/judge/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/nsgtidy/nsgtidy/migrate/internal/judge
            - github.com/nsgtidy/nsgtidy/migrate/internal/lists
            - github.com/nsgtidy/nsgtidy/migrate/internal/phrase
          deny:
            - { pkg: os, desc: judging does no I/O }
            - { pkg: io, desc: judging does no I/O }
            - { pkg: net/http, desc: judging does no I/O }
            - { pkg: github.com/hashicorp, desc: judging knows no Terraform type }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal, desc: judging knows no source and no file format }
        source:
          files: ["**/migrate/internal/{source,cleanup/stored}/**", "!$test"]
          deny:
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/judge/check, desc: reading and storing judge nothing }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify, desc: reading and storing judge nothing }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/review, desc: reading comes before every command }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/rewrite, desc: reading comes before every command }
        programs:
          files: ["**/migrate/**", "!**/migrate/internal/source/{program,tfrun,git}/**", "!**/tooltest/**", "!$test"]
          deny:
            - { pkg: os/exec, desc: only the readers of Terraform and Git run programs }
        report:
          files: ["**/migrate/report/**", "!$test"]
          deny:
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/judge, desc: report lays out answers and judges nothing }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/source, desc: report lays out answers and reads no source }
  exclusions:
    presets: [std-error-handling]
    rules:
      - { linters: [lll], path: _test\.go$ }
      - { linters: [forbidigo], path: _test\.go$ }
      - { linters: [forbidigo], path-except: migrate/report/ }
