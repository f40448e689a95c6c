package tfrun

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func stateOf(group string) string { return state(resource("", groupType, "g", groupValues(group))) }

func backendBlock(text string) string { return "terraform {\n" + text + "\n}\n" }

// folder has a local state of the group "local", which must often not be used.
func folder(t *testing.T, more files) string {
	f := files{"main.tf": block(groupType, "g"), stateName: stateOf("local"), stateName + ".backup": stateOf("backup")}
	maps.Copy(f, more)
	return f.write(t)
}

func TestLocalStates(t *testing.T) {
	const prod = "terraform.tfstate.d/prod/terraform.tfstate"
	for name, c := range map[string]struct {
		files     files
		workspace string
		kind      string
	}{
		"path":          {files: files{"b.tf": backendBlock(`backend "local" { path = "x/y" }`), "x/y": stateOf("right")}},
		"recorded path": {files: files{".terraform/terraform.tfstate": `{"backend":{"type":"local","config":{"path":"y"}}}`, "y": stateOf("right")}},
		"selected":      {files: files{".terraform/environment": "prod\r\n", prod: stateOf("right")}, kind: ", workspace prod"},
		"TF_WORKSPACE":  {files: files{".terraform/environment": "dev", prod: stateOf("right")}, workspace: "prod", kind: ", workspace prod"},
		"workspace_dir": {files: files{"b.tf": backendBlock(`backend "local" { workspace_dir = "w" }`), "w/prod/" + stateName: stateOf("right")}, workspace: "prod", kind: ", workspace prod"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TF_WORKSPACE", c.workspace)
			if s := expect(t, folder(t, c.files), Options{}, "right: none hcl"); s.Kind != "configuration and local state"+c.kind || s.Locked {
				t.Errorf("got %+v", s)
			}
		})
	}
}

func TestModuleMayStandAnywhereInAResource(t *testing.T) {
	const module = `"module":"module.m"`
	others := []string{`"mode":"managed"`, `"type":"` + groupType + `"`, `"name":"g"`, `"instances":[{"attributes":` + groupValues("g", "a") + `}]`}
	for at := range len(others) + 1 {
		// The root's block of the same name has no inline rules, and must not speak for the module's.
		dir := folder(t, files{
			"call.tf":   `module "m" { source = "./m" }`,
			"m/main.tf": block(groupType, "g", "security_rule {}"),
			stateName:   state("{" + strings.Join(slices.Insert(slices.Clone(others), at, module), ",") + "}"),
		})
		expect(t, dir, Options{}, "g: enforced hcl mirrored=1")
	}
}

func TestLock(t *testing.T) {
	dir := folder(t, files{".terraform.tfstate.lock.info": "{}"})
	if !expect(t, dir, Options{}, "local: none hcl").Locked || !expect(t, filepath.Join(dir, stateName), Options{}, "local: unknown").Locked {
		t.Error("the lock was not seen")
	}
}

func TestFoldersWithoutAState(t *testing.T) {
	expectRefusal(t, t.TempDir(), Options{}, "holds no Terraform configuration")
	expectRefusal(t, files{"main.tf": ""}.write(t), Options{}, "has no state in workspace default")
	for want, f := range map[string]files{
		"is missing or empty":            {stateName: ""},
		"has no state in workspace prod": {".terraform/environment": "prod"},
		"the name of a workspace":        {".terraform/environment": ".."},
		"is damaged":                     {".terraform/terraform.tfstate": `{"backend":s3cret`},
		"overwritten by a plan":          {stateName: plan("{}")},
	} {
		expectRefusal(t, folder(t, f), Options{}, want)
	}
}

// fakeTools puts scripts first on the PATH, as terraform and tofu. The tests
// have them print files of the folder in which they run.
func fakeTools(t *testing.T, terraform, tofu string) string {
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell")
	}
	dir := files{"terraform": "#!/bin/sh\n" + terraform, "tofu": "#!/bin/sh\n" + tofu}.write(t)
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return dir
}

func TestBackends(t *testing.T) {
	const pull = `test "$* $TF_INPUT" = "state pull 0" && cat `
	tools := fakeTools(t, pull+"by-terraform", pull+"by-tofu")
	azurerm := backendBlock(`backend "azurerm" {}`)
	for name, c := range map[string]struct {
		files      files
		binary     string
		tool, kind string
	}{
		"backend":       {files: files{"b.tf": azurerm, ".terraform/environment": "prod"}, tool: "terraform", kind: "azurerm backend, workspace prod"},
		"cloud":         {files: files{"b.tf": backendBlock("cloud {}")}, tool: "terraform", kind: "cloud backend"},
		"state store":   {files: files{"b.tf": backendBlock(`state_store "acme_blob" {}`)}, tool: "terraform", kind: "acme_blob backend"},
		"only recorded": {files: files{".terraform/terraform.tfstate": `{"backend":{"type":"s3","config":{"key":1}}}`}, tool: "terraform", kind: "s3 backend"},
		"encrypted":     {files: files{stateName: `{"encrypted_data":"x"}`}, tool: "tofu", kind: "encrypted local state"},
		"computed path": {files: files{"b.tofu": backendBlock(`backend "local" { path = var.x }`)}, tool: "tofu", kind: "local state"},
		"tofu's lock":   {files: files{"b.tf": azurerm, ".terraform.lock.hcl": `# by "tofu init".`}, tool: "tofu", kind: "azurerm backend"},
		"for both":      {files: files{"b.tf": azurerm, "b.tofu": azurerm, lockName: `# by "terraform init".`}, tool: "terraform", kind: "azurerm backend"},
		"chosen":        {files: files{"b.tf": azurerm}, binary: "./tofu", tool: "tofu", kind: "azurerm backend"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(tools)
			c.files["by-terraform"], c.files["by-tofu"] = stateOf("terraform"), stateOf("tofu")
			if s := expect(t, folder(t, c.files), Options{Binary: c.binary}, c.tool+": none hcl"); s.Kind != "configuration and "+c.kind {
				t.Errorf("kind %q", s.Kind)
			}
		})
	}
}

func TestBackendFailures(t *testing.T) {
	dir := folder(t, files{"b.tf": backendBlock(`backend "s3" {}`)})
	for script, want := range map[string]string{
		"echo s3cret >&2; exit 1":                                                            "`terraform state pull` failed in " + dir,
		"echo Backend initialization required s3cret >&2; exit 1":                            "needs `init`",
		"echo flag provided but not defined: -s3cret >&2; exit 1":                            "TF_CLI_ARGS",
		"echo Unsupported OpenTofu Core version >&2; exit 1":                                 "required_version",
		"echo Failed to request input from user for variable var.key encryption >&2; exit 1": "TF_VAR_NAME",
		"echo Run terraform login >&2; exit 1":                                               "needs a token",
		"echo workspaces not supported >&2; exit 1":                                          "this backend has none",
		"cat terraform.tfstate; exit 1":                                                      "failed in",
		"true":                                                                               "its backend holds none",
		"exec yes s3cret":                                                                    "not a Terraform state or plan",
	} {
		fakeTools(t, script, script)
		expectRefusal(t, dir, Options{}, want)
	}
	t.Setenv("PATH", t.TempDir())
	expectRefusal(t, dir, Options{}, "neither terraform nor tofu")
	expectRefusal(t, dir, Options{Binary: "absent"}, "absent is not a program")
}

func TestAbsentWorkspaceIsNotPulled(t *testing.T) {
	fakeTools(t, `case "$*" in
		"workspace list -no-color") printf '  default\r\n* prod\r\n  test\r\n\r\nThe active workspace is overridden.\r\n';;
		"state pull") touch "pulled-$TF_WORKSPACE"; cat remote;;
	esac`, "exit 1")
	dir := folder(t, files{"b.tf": backendBlock(`backend "azurerm" {}`), "remote": stateOf("remote")})
	for _, workspace := range []string{"prod", "test"} {
		t.Setenv("TF_WORKSPACE", workspace)
		expect(t, dir, Options{}, "remote: none hcl")
	}
	for _, workspace := range []string{"pro", "active"} {
		t.Setenv("TF_WORKSPACE", workspace)
		expectRefusal(t, dir, Options{}, "no such workspace")
		if _, err := os.Stat(filepath.Join(dir, "pulled-"+workspace)); err == nil {
			t.Errorf("workspace %s was pulled, which would create it", workspace)
		}
	}
}

func TestToolEnvironment(t *testing.T) {
	fakeTools(t, `test "$TF_CLI_ARGS$TF_LOG$TF_LOG_PATH" = "$WANT" && cat remote`, "exit 1")
	dir := folder(t, files{"b.tf": backendBlock(`backend "azurerm" {}`), "remote": stateOf("remote")})
	t.Setenv("TF_LOG", "trace")
	t.Setenv("TF_LOG_PATH", "log")
	for given, want := range map[string]string{"-input=false -no-color": "", "-var-file=prod.tfvars": "-var-file=prod.tfvars"} {
		t.Setenv("TF_CLI_ARGS", given)
		t.Setenv("WANT", want)
		expect(t, dir, Options{}, "remote: none hcl")
	}
}

func TestPlanOutsideItsFolderWithASharedDataDir(t *testing.T) {
	fakeTools(t, "cat decoded", "exit 1")
	t.Setenv("TF_DATA_DIR", t.TempDir())
	elsewhere := files{"tfplan": archive(t, files{
		"tfplan": "", "tfconfig/modules.json": `[{"Key":"","Dir":"."}]`, "tfconfig/m-/main.tf": fixture(t, "plans/upgrade/main.tf"),
	})}.write(t)
	t.Chdir(files{lockName: "", "decoded": fixture(t, "plans/upgrade/plan.json")}.write(t))
	expect(t, filepath.Join(elsewhere, "tfplan"), Options{}, demo+"none hcl standalone=6")
}

func TestACanceledReadPlanWaitsForItsProgramToEnd(t *testing.T) {
	fakeTools(t, `trap '' TERM; echo $$ > pid; : > started; while :; do :; done`, "exit 1")
	t.Chdir(files{"tfplan": archive(t, files{
		"tfplan": "", "tfconfig/modules.json": `[{"Key":"","Dir":"."}]`, "tfconfig/m-/main.tf": "",
	})}.write(t))
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		for _, err := os.Stat("started"); err != nil && ctx.Err() == nil; _, err = os.Stat("started") {
			time.Sleep(time.Millisecond)
		}
	}()
	if _, err := ReadPlan(ctx, "tfplan", Options{}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	pid, _ := os.ReadFile("pid")
	if exec.Command("/bin/sh", "-c", "kill -KILL "+string(pid)).Run() == nil {
		t.Error("the program was still running")
	}
}

func archive(t *testing.T, f files) string {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	if err := errors.Join(w.AddFS(os.DirFS(f.write(t))), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestBinaryPlan(t *testing.T) {
	fakeTools(t, `test "$1 $2" = "show -json" && test -f "$3" && cat decoded`, "exit 1")
	for name, want := range map[string]string{
		"upgrade":    demo + "none hcl standalone=6",
		"mixed-wipe": demo + "enforced hcl inline=1 standalone=6",
	} {
		binary := archive(t, files{
			"tfplan": "", "tfconfig/modules.json": `[{"Key":"","Dir":"."}]`,
			"tfconfig/m-/main.tf": fixture(t, "plans/"+name+"/main.tf"),
		})
		dir := files{
			"tfplan": binary, "cut": binary[:50], "other.zip": archive(t, files{"x": ""}),
			".terraform/x": "", lockName: "", "decoded": fixture(t, "plans/"+name+"/plan.json"),
		}.write(t)
		expect(t, filepath.Join(dir, "tfplan"), Options{}, want)
		expectRefusal(t, filepath.Join(dir, "cut"), Options{}, "damaged")
		expectRefusal(t, filepath.Join(dir, "other.zip"), Options{}, "not a plan")
	}
}
