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
