//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func init() { settings["docs/usage.md"] = func(c *cloud) []string { return []string{c.shop()} } }

// writeFlowFile logs one flow from a source to a port of the demo group.
func writeFlowFile(t *testing.T, path, source string, port int) {
	writeFile(t, path, fmt.Sprintf(`{"records": [{"time": "2026-01-01T00:01:00Z", "category": "FlowLogFlowEvent",
		"macAddress": "A", "flowRecords": {"flows": [{"aclID": %q, "flowGroups": [{"rule": "UserRule_x",
		"flowTuples": ["1767225600000,%s,10.0.0.4,50000,%d,6,I,B,NX,0,0,0,0"]}]}]}}]}`, demoGroupID, source, port))
}

func TestFlowLogFilesStopACleanup(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	writeFlowFile(t, dir+"/logs/api.json", "203.0.113.7", 6443)
	writeFlowFile(t, dir+"/logs/probe.json", "168.63.129.16", 31443)
	c.cleanCluster(dir, "--flow-logs", "logs", "--dry-run", "--save-plan", "saved.json").exits(0)

	writeFlowFile(t, dir+"/logs/client.json", "203.0.113.7", 31443)
	c.cleanCluster(dir, "--flow-logs", "logs", "--yes", "-o", "json").exits(3).group(t).wantFinding(t, "in-use")
	// Logs that are newer than a saved plan stop that too.
	c.nsgtidy(dir, "clean", "--saved-plan", "saved.json", "--flow-logs", "logs", "--yes", "-o", "json").
		exits(3).group(t).wantFinding(t, "in-use")

	writeFile(t, dir+"/short.json", `{"records": [`)
	wantText(t, c.cleanCluster(dir, "--flow-logs", "short.json", "--yes").exits(1).stderr, "short.json")
	c.wantNoWrite()

	done := c.cleanCluster(dir, "--flow-logs", "logs", "--allow-in-use", "nodeports", "--yes", "-o", "json").exits(0)
	wantEqual(t, len(done.group(t).Deleted), 8)
}

func TestTheLastReleaseRefusesAPlanThatFlowLogsGuard(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	writeFlowFile(t, dir+"/log.json", "203.0.113.7", 6443)
	c.cleanCluster(dir, "--flow-logs", "log.json", "--dry-run", "--save-plan", "saved.json").exits(0)
	wantText(t, c.released("fa261f0", dir, "clean", "--saved-plan", "saved.json", "--yes").exits(1).stderr, "version 3")
	c.wantNoWrite()
}
