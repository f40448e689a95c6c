//go:build unix

package e2e

import (
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestACoverThatGoesDuringTheLastWriteFailsTheCleanup(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{IgnoreIfMatchOnRules: true})
	c.cleanCluster(dir, "--yes").exits(0)
	c.putRule("old", 300, "Allow", "*", "8080")
	c.putRule("cover", 310, "Allow", "*", "8080")
	deleteCover := sync.OnceFunc(func() { c.deleteRule(demoGroupID, "cover") })
	c.Intercept(func(request armsim.Request) (none armsim.Fault) {
		if request.Method == http.MethodDelete {
			deleteCover()
		}
		return none
	})
	result := c.cleanCluster(dir, "--orphan", "old", "--yes", "-o", "json").exits(1)
	result.group(t).wantFinding(t, "stale-plan")
}

func TestAnOldPlanNeedsNewLogsToCloseTraffic(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	writeFlowFile(t, dir+"/log.json", "203.0.113.7", 6443)
	c.cleanCluster(dir, "--terraform", ".", "--flow-logs", "log.json", "--dry-run", "--save-plan", "saved.json").exits(0)
	twoDaysAgo := time.Now().UTC().Add(-48 * time.Hour).Format(time.RFC3339)
	created := regexp.MustCompile(`"created": *"[^"]*"`)
	writeFile(t, dir+"/saved.json", created.ReplaceAllString(readFile(t, dir+"/saved.json"), `"created": "`+twoDaysAgo+`"`))

	args := []string{"clean", "--saved-plan", "saved.json", "--terraform", ".", "--yes"}
	wantText(t, c.nsgtidy(dir, args...).exits(3).stdout, "--flow-logs")
	c.wantNoWrite()
	c.nsgtidy(dir, append(args, "--flow-logs", "log.json")...).exits(0)
}
