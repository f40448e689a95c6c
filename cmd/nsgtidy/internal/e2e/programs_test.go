//go:build unix

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestATimeoutEndsTheProgramsChildren(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	r.write("stacks/web/backend.tf", remoteBackend)
	program := filepath.Join(r.dir, "pull")
	writeScript(t, program, `/bin/sh -c 'trap "" TERM; /bin/sleep 60' & wait`)
	output, inherited, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	audit := r.in(".", "audit --timeout 2s --terraform stacks/web --terraform-bin "+program)
	audit.ExtraFiles = []*os.File{inherited}
	wantText(t, audit.exits(1).stderr, "--timeout")

	// The pipe ends only when the last process that inherited it has.
	_ = inherited.Close()
	_ = output.SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a process is still running: %v", err)
	}
}

func TestAUnitsInputsAndItsExcludeBlock(t *testing.T) {
	bin := filepath.Dir(requireTofu(t))
	r := newRepository(t)
	r.env = append(r.env, "PATH="+bin+":/usr/bin:/bin")
	r.addRoots("web")
	r.write("module/main.tf", `terraform {
		  required_providers { azurerm = { source = "registry.terraform.io/hashicorp/azurerm" } }
		}
		variable "port" {}
		variable "office" { sensitive = true }
		variable "password" {}
		`+strings.NewReplacer(`"22"`, "var.port", `"198.51.100.0/24"`, "var.office").Replace(r.data("vpn/main.tf")))
	const unit = `terraform { source = "../../module" }
		remote_state {
		  backend  = "local"
		  generate = { path = "backend.tf", if_exists = "overwrite" }
		  config   = { path = "${get_terragrunt_dir()}/state.json" }
		}
		inputs = { port = "2222", office = "192.0.2.0/24", password = "hush-hush" }
		`
	r.write("stacks/vpn/terragrunt.hcl", unit)
	r.write("stacks/vpn/state.json", r.data("vpn/terraform.tfstate"))
	audit := r.in(".", "audit --terraform stacks/* -o json").exits(2)
	wantEqual(t, audit.group(t).with("drifted"), []string{"office-vpn"})
	wantText(t, audit.stdout, "2222")
	wantEqual(t, strings.Contains(audit.String(), "hush-hush") || strings.Contains(audit.String(), "192.0.2.0"), false)

	r.write("stacks/vpn/terragrunt.hcl", unit+"exclude {\nif = true\nno_run = true\nactions = [\"all\"]\n}\n")
	r.in(".", "clean --yes --terraform stacks/*"+pruneAll).exits(3).group(t).wantFinding(t, "source-unread")
	r.wantNoWrite()
}

func TestTheNSGsBesideTheDeclaredOnes(t *testing.T) {
	r := newRepository(t)
	for i := range 6 {
		r.addApp(fmt.Sprint("app", i))
	}
	// The NSG web is in a resource group of its own.
	wantEqual(t, strings.Contains(r.in(".", "audit --terraform stacks/*").exits(0).stdout, "other-nsgs"), false)

	r.copyGroup("upgraded", subscriptionID, "app3", "forgotten")
	before := len(r.armRequests())
	audit := r.in(".", "audit --terraform stacks/*").exits(0)
	wantEqual(t, len(r.armRequests())-before, 1)
	wantText(t, audit.stdout, "other-nsgs", "forgotten")
	_, command, _ := strings.Cut(audit.stdout, "  nsgtidy ")
	wantText(t, r.in(".", strings.ReplaceAll(command, "'", "")).exits(2).stdout, "forgotten")
}
