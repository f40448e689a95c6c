package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate"
)

// Each root has an NSG with an undeclared rule, and a .nsgtidy.yaml whose entries name no NSG.
func BenchmarkWaiverInEachRoot(b *testing.B) {
	template := declaring("web 200 Allow 443").folder(b)
	files := map[string]string{
		"main.tf":           fileText(b, filepath.Join(template, "main.tf")),
		"terraform.tfstate": fileText(b, stateOf(template)),
		".nsgtidy.yaml":     "waive: {code: orphan, reason: next week}\nlegacy: old",
	}
	for _, roots := range []int{100, 1000} {
		estate := b.TempDir()
		var export []string
		for i := range roots {
			name := fmt.Sprint("nsg-", i)
			dir := filepath.Join(estate, "zones", name, "prod", "network")
			noError(b, os.MkdirAll(dir, 0o700))
			for file, text := range files {
				noError(b, os.WriteFile(filepath.Join(dir, file), []byte(strings.ReplaceAll(text, demoID.Name, name)), 0o600))
			}
			export = append(export, armGroup(idOf(name), specs{"web 200 Allow 443", "old 300 Allow 8080"}))
		}
		request := migrate.AuditRequest{Request: migrate.Request{
			NSGs:        migrate.Selection{From: []string{tempFile(b, "["+strings.Join(export, ",")+"]")}},
			Sources:     migrate.SourceOptions{Terraform: []string{estate}, Recursive: true},
			Environment: migrate.Environment{ReadExport: azure.ReadExportWith},
		}}
		b.Run(fmt.Sprint(roots), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				result, err := migrate.Audit(b.Context(), request)
				noError(b, err)
				same(b, "the last NSG's orphan is waived", result.Groups[roots-1].Rules[1].Waived != nil, true)
			}
		})
	}
}
