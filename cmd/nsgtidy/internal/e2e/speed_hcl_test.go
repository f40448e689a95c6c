//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func createWithFolder(b *testing.B, path string, write func(w *bufio.Writer)) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		b.Fatal(err)
	}
	create(b, path, write)
}

// Every root but the NSG's own calls one module of 150 KB, which has nothing to do with NSGs.
func BenchmarkRootsOfOneModule(b *testing.B) {
	const record = `resource "azurerm_dns_a_record" "r%[1]d" {
  name                = "host%[1]d"
  zone_name           = azurerm_dns_zone.main.name
  resource_group_name = "dns-rg"
  records             = ["10.0.0.1"]
}
`
	for _, roots := range []int{100, 1000} {
		b.Run(fmt.Sprint(roots), func(b *testing.B) {
			c := newCloud(b, armsim.Options{})
			c.nsgtidy("", "--version").exits(0)
			dir := c.workspace("upgraded")
			apps := b.TempDir()
			createWithFolder(b, filepath.Join(apps, "modules", "dns", "main.tf"), func(w *bufio.Writer) {
				for i := range 800 {
					fmt.Fprintf(w, record, i)
				}
			})
			for i := range roots {
				createWithFolder(b, filepath.Join(apps, fmt.Sprint("app", i), "main.tf"), func(w *bufio.Writer) {
					fmt.Fprintln(w, `module "dns" { source = "../modules/dns" }`)
				})
			}
			measure(b, 2, func() *command {
				return c.nsgtidy(dir, "audit", "--from", "nsg.arm.json", "--terraform", ".", "--terraform", apps, "--recursive")
			})
		})
	}
}

// The NSG's root has a generated .tf.json of long strings. The larger one is near the limit for a file.
func BenchmarkGeneratedHCL(b *testing.B) {
	blob := strings.Repeat("x", 62_500)
	for _, megabytes := range []int{6, 60} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			c := newCloud(b, armsim.Options{})
			c.nsgtidy("", "--version").exits(0)
			dir := c.workspace("upgraded")
			create(b, filepath.Join(dir, "generated.tf.json"), func(w *bufio.Writer) {
				fmt.Fprint(w, `{"locals": {`)
				for i := range 16 * megabytes {
					fmt.Fprintf(w, `"blob%d": %q, `, i, blob)
				}
				fmt.Fprint(w, `"last": ""}}`)
			})
			measure(b, 2, func() *command { return c.nsgtidy(dir, "audit", "--from", "nsg.arm.json", "--terraform", ".") })
		})
	}
}
