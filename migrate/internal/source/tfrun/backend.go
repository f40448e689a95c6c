package tfrun

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

const (
	stateName      = "terraform.tfstate"
	workspacesName = "terraform.tfstate.d"
	lockName       = ".terraform.lock.hcl"
	// maxRecordSize is for the small files that init writes.
	maxRecordSize = 64 << 20
)

// isLocked looks for the note that Terraform keeps beside a local state while
// it holds the lock.
func isLocked(state string) bool {
	_, err := os.Lstat(filepath.Join(filepath.Dir(state), "."+filepath.Base(state)+".lock.info"))
	return err == nil
}

// readOptional returns a small file's text, or nothing if there is no such file.
func readOptional(path string) ([]byte, error) {
	text, err := textfile.ReadFile(path, maxRecordSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// backend says where a state is kept. The settings of other backends than the
// local one hold credentials, and are not read.
type backend struct {
	Type   string `json:"type"`
	Config struct {
		Path         string `json:"path"`
		WorkspaceDir string `json:"workspace_dir"`
	} `json:"config"`
	// computed is set if only the tool can work out the local paths.
	computed bool
}

func (b backend) isRemote() bool { return b.Type != "" && b.Type != "local" }

func (b backend) statePath(dir, workspace string) string {
	path := cmp.Or(b.Config.Path, stateName)
	if workspace != DefaultWorkspace {
		path = filepath.Join(b.workspaceDir(), workspace, stateName)
	}
	return paths.From(dir, path)
}

func (b backend) workspaceDir() string { return cmp.Or(b.Config.WorkspaceDir, workspacesName) }

// findBackend prefers a remote backend wherever it is named, and then init's
// record, which has the -backend-config values that the HCL lacks.
func findBackend(dir string, config *tfconfig.Config) (backend, error) {
	b, err := recordedBackend(dir)
	block := config.Backend
	switch {
	case err != nil || block == nil:
	case block.Type != "local":
		b = backend{Type: block.Type}
	case b.Type == "":
		b.Type = block.Type
		for name, into := range map[string]*string{"path": &b.Config.Path, "workspace_dir": &b.Config.WorkspaceDir} {
			if a := block.Attr(name); a != nil {
				value, constant := config.Root.String(a)
				*into, b.computed = value, b.computed || !constant
			}
		}
	}
	return b, err
}

var backendType = regexp.MustCompile(`^\w*$`)

func recordedBackend(dir string) (backend, error) {
	path := filepath.Join(tfconfig.DataDir(dir), stateName)
	text, err := readOptional(path)
	if err != nil || len(text) == 0 {
		return backend{}, err
	}
	var record struct {
		Backend backend `json:"backend"`
	}
	if json.Unmarshal(text, &record, lenient) != nil || !backendType.MatchString(record.Backend.Type) {
		return backend{}, &nsg.Error{
			Message: path + " is damaged, so it is not known where the state is kept",
			Hint:    "run `terraform init -reconfigure`",
		}
	}
	return record.Backend, nil
}

// lenient accepts what Terraform's own JSON library does.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
