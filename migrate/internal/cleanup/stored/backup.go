package stored

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var backupFormat = format{
	name: "nsgtidy-backup", version: 2, noun: "backup",
	madeBy: "clean saves a backup before it deletes, by default in nsgtidy-backups/",
}

type backupV1 struct {
	header
	Delete []string       `json:"delete"`
	Group  jsontext.Value `json:"group"`
}

type backupV2 struct {
	backupV1
	// Sensitive maps a rule's name to the fields of that rule that a report masks.
	Sensitive map[string][]string `json:"sensitive,omitempty"`
}

// Backup holds the rules that a run set out to delete from an NSG, as they were before the run.
type Backup struct {
	// Path is the file that the backup was read from.
	Path    string
	Created time.Time
	Group   nsg.ID
	// Rules holds the rules that were to be deleted. The Raw field of each is the JSON that Azure sent.
	Rules []nsg.Rule
	// Sensitive holds the NSG's rules that had masked values, deleted or not.
	Sensitive []nsg.PartialRule
}

var unsafeInFileName = regexp.MustCompile(`[^\w.-]`)

// SaveBackup writes a backup under a new name in dir, and returns its path once it is on disk.
func SaveBackup(dir string, group nsg.Group, toDelete []string, sensitive []nsg.PartialRule) (string, error) {
	if len(group.Raw) == 0 {
		return "", fmt.Errorf("NSG %s lacks the JSON that Azure sent", group.ID.Name)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	head := backupFormat.header()
	// The random part keeps file names unique for NSGs with the same name, and for runs in the same second.
	name := fmt.Sprintf("%s-%s-%s.json", unsafeInFileName.ReplaceAllString(group.ID.Name, "_"),
		head.Created.Format("20060102T150405Z"), strings.ToLower(rand.Text()[:6]))
	path := filepath.Join(dir, name)
	file := backupV2{backupV1{head, toDelete, group.Raw}, map[string][]string{}}
	for _, rule := range sensitive {
		file.Sensitive[rule.Name] = rule.Sensitive.Names()
	}
	if len(sensitive) == 0 {
		file.Version = 1 // so that every release can restore it
	}
	if err := write(path, file); err != nil {
		return "", err
	}
	return path, nil
}

// ReadBackup reads a backup of any version so far.
func ReadBackup(path string) (Backup, error) {
	var f backupV2
	if _, err := backupFormat.read(path, &f.backupV1, &f); err != nil {
		return Backup{}, err
	}
	group, err := nsg.ParseGroup(f.Group)
	if err != nil {
		return Backup{}, backupFormat.damaged(path, err)
	}
	rules, err := pick(group, f.Delete)
	if err == nil && len(rules) == 0 {
		err = errors.New("it names no deleted rule")
	}
	if err != nil {
		return Backup{}, backupFormat.damaged(path, err)
	}
	backup := Backup{Path: path, Created: f.Created, Group: group.ID, Rules: rules}
	for _, rule := range group.Rules {
		if fields := nsg.FieldsNamed(f.Sensitive[rule.Name]...); fields != 0 {
			marked := rule.Whole()
			marked.Sensitive = fields
			backup.Sensitive = append(backup.Sensitive, marked)
		}
	}
	return backup, nil
}
