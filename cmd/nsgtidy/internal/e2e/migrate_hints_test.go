//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// Each test here does what a hint of migrate says, and checks what it promised.
// The hints that ask for an edit of the HCL alone are followed in package rewrite.

const requireProvider = `terraform {
  required_providers {
    azurerm = { source = "registry.terraform.io/hashicorp/azurerm" }
  }
}
`

const rootPreamble = requireProvider + `
provider "azurerm" {
  features {}
}
`

const sshArguments = `name = "ssh"
priority = 100
direction = "Inbound"
access = "Allow"
protocol = "Tcp"
source_port_range = "*"
source_address_prefix = "10.0.0.0/8"
destination_port_range = "22"
destination_address_prefix = "*"
`

const inlineSSH = "security_rule {\n" + sshArguments + "}\n"

// groupBlock returns a group whose name is an expression.
func groupBlock(label, name, body string) string {
	return fmt.Sprintf("resource \"azurerm_network_security_group\" %q {\nname = %s\n"+
		"resource_group_name = \"demo-rg\"\nlocation = \"westeurope\"\n%s}\n", label, name, body)
}

// netModule has one group with an inline rule.
var netModule = requireProvider + "variable \"name\" {}\n" + groupBlock("this", "var.name", inlineSSH)

// follow runs the command that a pattern finds in some output.
func (c *cloud) follow(dir, output, pattern string, more ...string) result {
	c.t.Helper()
	command := regexp.MustCompile(pattern).FindStringSubmatch(strings.ReplaceAll(output, "\n   ", " "))
	if command == nil {
		c.t.Fatalf("no %s in:\n%s", pattern, output)
	}
	return c.command(dir, "/bin/sh", "-c", strings.Join(append(command[1:], more...), " ")).exits(0)
}

// migrateHint runs migrate, and returns the hint of its one finding with some code.
func (c *cloud) migrateHint(dir string, exit int, code string, args ...string) string {
	c.t.Helper()
	var report struct{ Findings []struct{ Code, Hint string } }
	r := c.nsgtidy(dir, append([]string{"migrate", "-o", "json"}, args...)...).exits(exit)
	decode(c.t, r.stdout, &report)
	for _, f := range report.Findings {
		if f.Code == code {
			return f.Hint
		}
	}
	c.t.Fatalf("no finding %s: %s", code, r)
	return ""
}

func TestMigrateHintsForGroupsThatItRefuses(t *testing.T) {
	t.Parallel()
	c, dir := newCloud(t, armsim.Options{}), t.TempDir()
	c.withPrograms()
	const ignore, enabled = "lifecycle {\nignore_changes = [security_rule]\n}\n", "lifecycle {\nenabled = true\n}\n"
	writeFile(t, dir+"/main.tf", rootPreamble+groupBlock("ignored", `"ignored"`, inlineSSH+ignore)+groupBlock("by_hand", `"by-hand"`, inlineSSH+enabled)+
		"variable \"sites\" {}\nmodule \"net\" {\nsource = \"./net\"\nfor_each = toset(var.sites)\nname = each.key\n}\n")
	writeFile(t, dir+"/net/main.tf", netModule)
	writeFile(t, dir+"/terraform.tfvars", `sites = ["a"]`)
	tf := c.tofu(dir)
	tf.apply()

	// The other groups go ahead.
	refused := c.nsgtidy(dir, "migrate", "--write").exits(1)
	moved := c.follow(dir, refused.stderr, `(nsgtidy migrate --write --target .*)`)
	wantText(t, moved.stderr, "Wrote ")

	// One is moved by hand.
	hint := c.migrateHint(dir, 1, "cannot-rewrite", "--target", "azurerm_network_security_group.by_hand")
	id := regexp.MustCompile(`with the id (".*")`).FindStringSubmatch(hint)[1]
	const group = "azurerm_network_security_group.by_hand"
	tf.replace(inlineSSH+enabled, enabled)
	writeFile(t, dir+"/by_hand.tf", "resource \"azurerm_network_security_rule\" \"by_hand\" {\n"+sshArguments+
		"resource_group_name = "+group+".resource_group_name\nnetwork_security_group_name = "+group+".name\n}\n"+
		"import {\nto = azurerm_network_security_rule.by_hand\nid = "+strings.NewReplacer("NSG", group, "NAME", "ssh").Replace(id)+"\n}\n")

	// The one under ignore_changes loses its inline rules, and has its live ones adopted.
	hint = c.migrateHint(dir, 1, "cannot-rewrite")
	tf.replace(inlineSSH+ignore, ignore)
	c.follow(dir, hint, "`(nsgtidy migrate --adopt [^`]*)`")
	tf.wantOnlyImports(3, 0)

	c.follow(dir, moved.stderr, `(nsgtidy audit .*)`)
	tf.deleteImports()
	tf.wantNoChanges()
}

func TestMigrateHintsForModules(t *testing.T) {
	t.Parallel()
	c, dir := newCloud(t, armsim.Options{}), t.TempDir()
	c.withPrograms()
	writeFile(t, dir+"/net/main.tf", netModule)
	root := func(name, sites string) *tofu {
		writeFile(t, dir+"/"+name+"/main.tf", rootPreamble+
			"variable \"sites\" {}\nmodule \"net\" {\nsource = \"../net\"\nfor_each = toset(var.sites)\nname = each.key\n}\n")
		writeFile(t, dir+"/"+name+"/apply.tfvars", "sites = "+sites)
		tf := c.tofu(dir + "/" + name)
		tf.apply("-var-file=apply.tfvars")
		return tf
	}
	// withoutState stands for a folder whose backend we cannot reach.
	withoutState := func(tf *tofu, do func()) {
		state := readFile(t, tf.dir+"/terraform.tfstate")
		writeFile(t, tf.dir+"/terraform.tfstate", "{")
		do()
		writeFile(t, tf.dir+"/terraform.tfstate", state)
	}
	const migrateCommand = "Run `(nsgtidy migrate[^`]*)`"
	dev, test, prod := root("dev", `["dev-a", "dev-b"]`), root("test", `["test"]`), root("prod", `["prod"]`)

	// The instances are named one at a time, and the second is forgotten at first.
	withoutState(dev, func() {
		named := []string{"--target", `module.net["dev-a"]`}
		shared, assumed := c.migrateHint(dev.dir, 0, "shared-module", named...), c.migrateHint(dev.dir, 0, "instances-assumed", named...)
		for i, hint := range []string{c.migrateHint(dev.dir, 1, "cannot-rewrite"), assumed} {
			target := regexp.MustCompile(`--target \S+`).FindString(hint)
			c.follow(dev.dir, hint, migrateCommand, strings.Replace(target, "KEY", []string{"dev-a", "dev-b"}[i], 1))
		}
		// Another root module takes them from its state.
		c.follow(test.dir, shared, migrateCommand)
	})
	// A third takes them from its variables.
	withoutState(prod, func() {
		c.follow(prod.dir, c.migrateHint(prod.dir, 0, "not-imported"), migrateCommand, "--var-file apply.tfvars")
	})

	for tf, imports := range map[*tofu]int{dev: 2, test: 1, prod: 1} {
		wantText(t, tf.batch("plan", "-var-file=apply.tfvars").exits(0).stdout,
			fmt.Sprintf("Plan: %d to import, 0 to add, 0 to change, 0 to destroy.", imports))
	}
}

func TestMigrateHintsForADownloadedModule(t *testing.T) {
	t.Parallel()
	c, dir, elsewhere := newCloud(t, armsim.Options{}), t.TempDir(), t.TempDir()
	requireTofu(t)
	c.withPrograms()
	writeFile(t, elsewhere+"/main.tf", netModule)
	writeFile(t, dir+"/main.tf", rootPreamble+"module \"net\" {\nsource = \"file://"+elsewhere+"\"\nname = \"web\"\n}\n")

	c.follow(dir, c.migrateHint(dir, 0, "module-not-seen"), "Run `(terraform init)`")
	wantText(t, c.migrateHint(dir, 1, "cannot-rewrite"), "Copy the module into this repository")
	tf := c.tofu(dir)
	tf.apply()

	if err := os.CopyFS(dir+"/net", os.DirFS(elsewhere)); err != nil {
		t.Fatal(err)
	}
	tf.replace("file://"+elsewhere, "./net")
	tf.batch("init").exits(0)
	planned := c.nsgtidy(dir, "migrate").exits(0)
	writeFile(t, elsewhere+"/edits.diff", planned.stdout)
	c.follow(dir, planned.stderr, "`(git apply)`", elsewhere+"/edits.diff")
	tf.wantOnlyImports(1, 0)
}
