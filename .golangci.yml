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
          files: ["**/azure/**", "!$test"]
          list-mode: lax
          allow: ["github.com/nsgtidy/nsgtidy/migrate/nsg", "github.com/nsgtidy/nsgtidy/azure", "github.com/nsgtidy/nsgtidy/migrate/parallel", "github.com/nsgtidy/nsgtidy/migrate/textfile"]
          deny:
            - pkg: github.com/nsgtidy/nsgtidy/migrate
              desc: azure imports only nsg
        pure:
          files:
            - "**/migrate/internal/judge/**"
            - "!$test"
          deny:
            - { pkg: os, desc: these stages do no I/O }
            - { pkg: io, desc: these stages do no I/O }
            - { pkg: net/http, desc: these stages do no I/O }
            - { pkg: github.com/hashicorp, desc: these stages know no Terraform type }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform, desc: these stages know no Terraform type }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig, desc: these stages know no Terraform type }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored, desc: these stages know no wire format }
        values:
          files: ["**/migrate/nsg/**", "!$test"]
          deny:
            - { pkg: os, desc: nsg does no I/O }
            - { pkg: net/http, desc: nsg does no I/O }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal, desc: nsg comes before every stage }
        edges:
          files: ["**/migrate/internal/{source,cleanup/stored}/**", "!$test"]
          deny:
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/judge/check, desc: reading and storing judge nothing }
            - { pkg: github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify, desc: reading and storing judge nothing }
  exclusions:
    presets: [std-error-handling]
    rules:
      - { linters: [lll], path: _test\.go$ }
      - { linters: [forbidigo], path: _test\.go$ }
      - { linters: [forbidigo], path-except: migrate/report/ }
