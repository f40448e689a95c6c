//go:build linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// These benchmarks time whole processes. docs/performance.md has their figures.

// measure runs a process in each round, and reports their mean CPU time and the most memory that any held.
func measure(b *testing.B, code int, prepare func() *command) {
	var peak int64
	var cpu time.Duration
	for b.Loop() {
		cmd := prepare()
		cmd.Stdout = nil
		cmd.exits(code)
		peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(peak)/1024, "peak-MiB")
}

func BenchmarkOneGroup(b *testing.B) {
	c := newCloud(b, armsim.Options{})
	dir := c.workspace("upgraded")
	c.nsgtidy(dir, "--version").exits(0)
	measure(b, 2, func() *command { return c.nsgtidy(dir, "audit", "--from", "nsg.arm.json", "--terraform", ".") })
}

func BenchmarkOverlappingRules(b *testing.B) {
	c := newCloud(b, armsim.Options{})
	c.nsgtidy("", "--version").exits(0)
	for _, n := range []int{1000, 2000} {
		export, questions := overlappingRules(b, n)
		b.Run(fmt.Sprint("nsgtidy/", n), func(b *testing.B) {
			measure(b, 2, func() *command { return c.nsgtidy("", "audit", "--from", export, "-o", "json") })
		})
		b.Run(fmt.Sprint("z3/", n), func(b *testing.B) {
			z3 := tooltest.OnPath(b, "z3")
			measure(b, 0, func() *command { return c.command("", z3, questions) })
		})
	}
}

// create writes a large file without holding it, which would count towards the
// peak of the processes that this one starts.
func create(b *testing.B, path string, write func(w *bufio.Writer)) {
	f, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(f)
	write(w)
	if err := errors.Join(w.Flush(), f.Close()); err != nil {
		b.Fatal(err)
	}
}

func BenchmarkGigabyteState(b *testing.B) {
	c := newCloud(b, armsim.Options{})
	dir := c.workspace("upgraded")
	c.nsgtidy(dir, "--version").exits(0)
	head, tail, _ := strings.Cut(readFile(b, dir+"/terraform.tfstate"), `"resources":[`)
	create(b, dir+"/terraform.tfstate", func(w *bufio.Writer) {
		fmt.Fprint(w, head, `"resources":[`)
		for i := range 1 << 20 {
			fmt.Fprintf(w, `{"mode":"managed","type":"azurerm_key_vault_secret","name":"s%d","instances":[{"attributes":{"value":"%0920d"}}]},`, i, i)
		}
		fmt.Fprint(w, tail)
	})
	measure(b, 2, func() *command { return c.nsgtidy(dir, "audit", "--from", "nsg.arm.json", "--terraform", ".") })
}
