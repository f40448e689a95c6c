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
	name: "nsgtidy-backup", version: 1, noun: "backup",
	madeBy: "clean writes one before it deletes, by default into nsgtidy-backups/",
}

type backupV1 struct {
	header
	Delete []string       `json:"delete"`
	Group  jsontext.Value `json:"group"`
}

// Backup is an NSG as it was, and the rules that a run set out to delete.
type Backup struct {
	Created time.Time
	Group   nsg.ID
	// Rules have the JSON that Azure sent as their Raw.
	Rules []nsg.Rule
}

var unsafeInFileName = regexp.MustCompile(`[^\w.-]`)

// SaveBackup writes a backup under a new name in dir, and returns its path once it is on disk.
func SaveBackup(dir string, group nsg.Group, toDelete []string) (string, error) {
	if len(group.Raw) == 0 {
		return "", fmt.Errorf("NSG %s lacks the JSON that Azure sent", group.ID.Name)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	head := backupFormat.header()
	// The random part keeps groups of one name, and runs in one second, apart.
	name := fmt.Sprintf("%s-%s-%s.json", unsafeInFileName.ReplaceAllString(group.ID.Name, "_"),
		head.Created.Format("20060102T150405Z"), strings.ToLower(rand.Text()[:6]))
	path := filepath.Join(dir, name)
	if err := write(path, backupV1{head, toDelete, group.Raw}); err != nil {
		return "", err
	}
	return path, nil
}

// ReadBackup reads a backup of any version so far.
func ReadBackup(path string) (Backup, error) {
	var f backupV1
	if _, err := backupFormat.read(path, &f); err != nil {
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
	return Backup{f.Created, group.ID, rules}, nil
}
