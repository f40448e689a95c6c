package migrate_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The samples stand for files that users hold. Never change one: add the next version beside it.
const (
	backupV1 = "testdata/formats/backup-v1.json"
	planV1   = "testdata/formats/plan-v1.json"
	planV2   = "testdata/formats/plan-v2.json"
	planV3   = "testdata/formats/plan-v3.json"
	// These hold all that the older samples do, in the latest version.
	planV1Upgraded = "testdata/formats/plan-v1-upgraded.json"
	planV2Upgraded = "testdata/formats/plan-v2-upgraded.json"
)

var sampleTime = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// asPeopleSaveIt returns copies of a file as editors and shells leave it.
func asPeopleSaveIt(t *testing.T, path string) map[string]string {
	text := strings.TrimPrefix(fileText(t, path), "\ufeff")
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		noError(t, err)
		return tempFile(t, encoded)
	}
	return map[string]string{
		"as written": path, "BOM and CRLF": tempFile(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")),
		"UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
	}
}

// putSample gives the simulator the group in a sample backup.
func (c *cloud) putSample() {
	var file struct {
		Group map[string]any `json:"group"`
	}
	noError(c.t, json.Unmarshal([]byte(fileText(c.t, backupV1)), &file))
	group, err := json.Marshal(file.Group)
	noError(c.t, err)
	c.put(string(group))
}

func TestBackupVersion1(t *testing.T) {
	for name, path := range asPeopleSaveIt(t, backupV1) {
		bothWays(t, name, armsim.Options{}, func(t *testing.T, c *cloud) {
			c.putSample()
			original := c.holdings()
			c.deleteRule("old-web")
			c.deleteRule("vpn")
			b, err := migrate.ReadBackup(path)
			noError(t, err)
			same(t, "backup", fmt.Sprint(b.Created, b.Group, nsg.Names(b.Rules)), fmt.Sprint(sampleTime, demoID, []string{"vpn", "old-web"}))
			p, err := migrate.NewRestorePlan(t.Context(), c.client, []migrate.Backup{b}, nil)
			noError(t, err)
			migrate.Restore(t.Context(), c.client, p, c.opts)
			c.expect(original)
		})
	}
}

func TestSavedPlansOfEveryVersion(t *testing.T) {
	t.Run("1", func(t *testing.T) { opensWhole(t, planV1, planV1Upgraded) })
	t.Run("2", func(t *testing.T) { opensWhole(t, planV2, planV2Upgraded) })
	t.Run("3", func(t *testing.T) { opensWhole(t, planV3, planV3) })
}

// opensWhole carries out a sample, which must give latest when it is saved again.
func opensWhole(t *testing.T, sample, latest string) {
	decoded := func(path string) (file map[string]any) {
		noError(t, json.Unmarshal([]byte(fileText(t, path)), &file))
		for _, g := range file["groups"].([]any) {
			delete(g.(map[string]any), "group") // Azure's own JSON, which no version changes
		}
		return file
	}
	for name, path := range asPeopleSaveIt(t, sample) {
		onCloud(t, name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			time.Sleep(time.Until(sampleTime) + time.Hour)
			c.putSample()
			c.put(armGroup(idOf("doubtful"), specs{straySpec}))
			c.put(armGroup(idOf("elsewhere"), nil))
			want := c.holdings().less("vpn", "old-web")
			s, err := migrate.ReadSavedPlan(path)
			noError(t, err)
			p := s.Resume(t.Context(), c.client, nil, nil)

			again := filepath.Join(t.TempDir(), "again.json")
			opened, err := stored.ReadPlan(path)
			noError(t, err)
			noError(t, stored.SavePlan(again, opened))
			if diff := cmp.Diff(decoded(latest), decoded(again)); diff != "" {
				t.Errorf("the plan did not open whole (-sample +saved again):\n%s", diff)
			}
			same(t, "result", resultLine(c.apply(t.Context(), p)), "done 2/0/0")
			c.expect(want)
		})
	}
}

func TestUnusableFiles(t *testing.T) {
	for sample, read := range map[string]func(string) error{
		backupV1: func(path string) error { _, err := migrate.ReadBackup(path); return err },
		planV1:   func(path string) error { _, err := migrate.ReadSavedPlan(path); return err },
	} {
		text := fileText(t, sample)
		edited := func(from, to string) string { return tempFile(t, strings.Replace(text, from, to, 1)) }
		other := map[string]string{backupV1: planV1, planV1: backupV1}[sample]
		for path, want := range map[string]string{
			filepath.Join(t.TempDir(), "absent"): "cannot read",
			t.TempDir():                          "cannot read",
			tempFile(t, ""):                      "not complete JSON",
			tempFile(t, text[:len(text)/2]):      "not complete JSON",
			tempFile(t, "[]"):                    "is not an nsgtidy",
			tempFile(t, `{"version":4,"format":{"password":"s3cret"}}`): "is not an nsgtidy",
			other:                                      "is not an nsgtidy",
			edited(`"version": 1`, `"version": 9`):     "version 9, and this nsgtidy reads up to",
			edited(`"version": 1,`, ``):                "has no version",
			edited(`"delete"`, `"remove"`):             "damaged",
			edited(`"delete": [`, `"delete": ["x",`):   `no rule "x"`,
			edited(`"securityRules": [`, `"rules": [`): "no securityRules",
		} {
			err := read(path)
			if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "s3cret") || nsg.Hint(err) == "" {
				t.Errorf("as %s: got %v, want %q and a hint", sample, err, want)
			}
		}
	}
	for from, to := range map[string]string{`"pattern": "office*"`: `"pattern": "["`, `"access": "Allow"`: `"access": ""`} {
		_, err := migrate.ReadSavedPlan(tempFile(t, strings.Replace(fileText(t, planV1), from, to, 1)))
		mentions(t, fmt.Sprint(err), "damaged")
	}
}

func TestSaveRefuses(t *testing.T) {
	p := dryRun(t, "cluster", nil, parsedGroup(t, armGroup(demoID, upgradedSpecs)))
	dir := t.TempDir()
	mentions(t, fmt.Sprint(p.Save(filepath.Join(dir, "absent", "plan.json"))), "cannot save the plan")
	mentions(t, fmt.Sprint(p.Save(dir)), "not a regular file")
	mentions(t, fmt.Sprint(dryRun(t, "", nil, nsg.Group{ID: demoID}).Save(filepath.Join(dir, "plan.json"))), "read whole")
	left, err := os.ReadDir(dir)
	noError(t, err)
	same(t, "files left", len(left), 0)
}
