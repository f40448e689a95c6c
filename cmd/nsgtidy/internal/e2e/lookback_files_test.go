package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestTheLookBackReadsFiles(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	backup := c.cleanCluster(dir, "--yes", "-o", "json").exits(0).group(t).Backup
	client := inbound(0, "198.51.100.7", 8132, "DenyAllInBound")
	client.Time = client.Time.Add(time.Second)
	beforeBackup := inbound(2, "192.0.2.1", 8132, "DenyAllInBound")
	writeFile(t, dir+"/log.json", strings.ReplaceAll(recordsOf(client)+recordsOf(beforeBackup), ",I,B,", ",I,D,"))

	text := c.nsgtidy(dir, "restore", backup, "--dry-run", "--flow-logs", "log.json").exits(0).stdout
	wantText(t, text, "198.51.100.7", "nsgtidy restore "+backup+" --only konnectivity")
	wantEqual(t, strings.Contains(text, "192.0.2.1"), false)
}

func TestTheLookBackRestoresARuleWithItsExceptions(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	c.putRule("x-partner", 3000, "Allow", "203.0.113.9", "8080")
	c.putRule("x-block", 3001, "Deny", "203.0.113.0/24", "8080")
	c.putRule("x-other-port", 3002, "Deny", "203.0.113.0/24", "8081")
	c.putRule("x-app", 3003, "Allow", "*", "8080")
	c.putRule("x-later", 3004, "Deny", "*", "8080")
	clean := c.cleanCluster(dir, "--orphan", "x-*", "--allow-close", "*", "--allow-open", "*", "--yes", "-o", "json")
	backup := clean.exits(0).group(t).Backup
	client := inbound(0, "198.51.100.7", 8080, "DenyAllInBound")
	client.Time = client.Time.Add(time.Second)
	writeFile(t, dir+"/log.json", strings.ReplaceAll(recordsOf(client), ",I,B,", ",I,D,"))

	text := c.nsgtidy(dir, "restore", backup, "--atomic", "--dry-run", "--flow-logs", "log.json").exits(0).stdout
	wantText(t, text, "nsgtidy restore "+backup+" --only x-app --only x-block --only x-partner --atomic\n")
}
