package tfrun

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Terragrunt is run in one unit at a time, since "run --all" does not label each state with its unit, and skips
// excluded units. Some builds print no version, so we try a command's new name first and then its old name.

const terragrunt = "terragrunt"

// unit is a folder that Terragrunt runs.
type unit struct {
	tool
	// workDir is where Terragrunt assembles the HCL, and binary is the terraform or tofu that it runs there.
	workDir, binary string
	// settings is nil if Terragrunt is too old to render them, or fails to.
	settings *unitSettings
}

// needsTerragrunt reports whether the folder is a unit whose backend only Terragrunt knows.
func (f *Folder) needsTerragrunt() bool {
	recorded, _ := recordedBackend(f.Dir)
	return !f.opts.runsNothing && roots.IsUnit(f.Dir) && recorded.kind == "" && f.backend.kind != "local"
}

// openUnit runs Terragrunt to assemble the unit's HCL, and uses that HCL and backend in place of the folder's own.
func (f *Folder) openUnit(ctx context.Context) (err error) {
	if !f.backend.mayPull {
		return &nsg.Error{
			Message: f.Dir + " is a Terragrunt unit, which chooses its own state",
			Hint:    "give the unit neither a backend-config nor a state",
		}
	}
	if f.unit, err = newUnit(ctx, f.Dir, f.opts.Binary); err != nil {
		return err
	}
	f.workDir = f.unit.workDir
	if f.config, err = f.unit.readHCL(ctx); err != nil {
		return err
	}
	f.backend = f.unitBackend(ctx)
	return nil
}

func newUnit(ctx context.Context, dir, binary string) (*unit, error) {
	path, err := programPath(terragrunt)
	if err != nil {
		return nil, &nsg.Error{
			Message: dir + " is a Terragrunt unit, and terragrunt is not on the PATH",
			Hint:    "install Terragrunt, or pipe `terragrunt state pull` to `--terraform -`",
		}
	}
	u := &unit{tool: tool{path: path, dir: dir, busy: &sync.Mutex{}}}
	// Prompts get no answer, since --non-interactive would say yes to creating a backend.
	// Older versions read the TERRAGRUNT_ names.
	u.env = []string{
		"TG_BACKEND_BOOTSTRAP=false",
		"TG_TF_FORWARD_STDOUT=true", "TERRAGRUNT_FORWARD_TF_STDOUT=true",
		"TG_LOG_LEVEL=error", "TERRAGRUNT_LOG_LEVEL=error",
	}
	if binary != "" {
		found, _ := programPath(binary)
		binary = cmp.Or(found, binary)
		u.env = append(u.env, "TG_TF_PATH="+binary, "TERRAGRUNT_TFPATH="+binary)
	}
	if err := u.findWorkDir(ctx); err != nil {
		return nil, err
	}
	if rendered, _, err := u.output(ctx, "render", "--json"); err == nil {
		u.settings = firstObject(rendered, func(s unitSettings) bool { return s.Generate != nil })
	}
	return u, nil
}

func (u *unit) findWorkDir(ctx context.Context) error {
	stdout, _, err := u.output(ctx, "info", "print")
	if err != nil {
		var oldErr error
		if stdout, _, oldErr = u.output(ctx, "terragrunt-info"); oldErr != nil {
			return err
		}
	}
	type unitInfo struct{ WorkingDir, TerraformBinary string }
	info := firstObject(stdout, func(info unitInfo) bool { return info.WorkingDir != "" })
	if info == nil {
		return &nsg.Error{
			Message: "`terragrunt info print` names no working folder for " + u.dir,
			Hint:    "run the command there to see why",
		}
	}
	u.binary = info.TerraformBinary
	// Keep the path relative if the unit's path is, so that reports show both in the same form.
	if below, isBelow := paths.Below(paths.Absolute(u.dir), info.WorkingDir); isBelow {
		info.WorkingDir = below
	}
	u.workDir = paths.From(u.dir, info.WorkingDir)
	return nil
}

func (u *unit) readHCL(ctx context.Context) (*tfconfig.Config, error) {
	return tfconfig.Read(ctx, u.workDir, DialectOf(u.binary, u.workDir))
}

// pull runs `terragrunt state pull` with t, which is the unit's tool in some workspace.
func (u *unit) pull(ctx context.Context, t tool, sink terraform.StateSink) (*terraform.Document, error) {
	stdout, _, err := t.output(ctx, "state", "pull")
	if err != nil {
		return nil, err
	}
	name := "the output of `terragrunt state pull` in " + u.dir
	pulled, err := stateIn(stdout, name)
	switch {
	case err != nil:
		return nil, err
	case pulled == nil && u.mayBeSkipped():
		return nil, &nsg.Error{
			Message: "Terragrunt does not run " + u.dir + " (see its exclude block or skip), so its state is not known",
			Hint:    `let the unit run the action "state", or pass a file of its state in place of the unit`,
		}
	}
	return terraform.Decode(ctx, bytes.NewReader(pulled), name, sink)
}

// stateIn extracts the state from command output that may also hold the output of hooks. It returns nil if there
// is no state.
func stateIn(output []byte, name string) (state []byte, err error) {
	const hint = "run the command there, and have the unit's hooks write to stderr"
	for _, object := range objectsIn(output) {
		var keys struct {
			Version   int         `json:"version"`
			Resources *[]struct{} `json:"resources"`
		}
		if json.Unmarshal(object, &keys, lenientJSON) != nil || keys.Version == 0 || keys.Resources == nil {
			continue
		}
		if state != nil && !bytes.Equal(state, object) {
			return nil, &nsg.Error{Message: name + " holds more than one state", Hint: hint}
		}
		state = object
	}
	if state == nil && bytes.Contains(output, []byte(`"lineage"`)) {
		return nil, &nsg.Error{Message: name + " holds a state that is cut short or mixed with other text", Hint: hint}
	}
	return state, nil
}

// firstObject returns the first JSON object in the output that isWanted accepts, since hooks may print JSON too.
// Field names ignore case and underscores, which differ between Terragrunt versions.
func firstObject[T any](output []byte, isWanted func(T) bool) *T {
	for _, object := range objectsIn(output) {
		var decoded T
		if json.Unmarshal(object, &decoded, json.MatchCaseInsensitiveNames(true)) == nil && isWanted(decoded) {
			return &decoded
		}
	}
	return nil
}

// objectsIn returns the JSON objects that are embedded in text.
func objectsIn(text []byte) (objects [][]byte) {
	for {
		start := bytes.IndexByte(text, '{')
		if start < 0 {
			return objects
		}
		text = text[start:]
		length := 1
		decoder := jsontext.NewDecoder(bytes.NewBuffer(text), lenientJSON)
		if decoder.SkipValue() == nil {
			length = int(decoder.InputOffset())
			objects = append(objects, text[:length])
		}
		text = text[length:]
	}
}

var dependencyPath = regexp.MustCompile(`\bconfig_path\s*=\s*"(?:\$\{get_terragrunt_dir\(\)\}/)?([^"$]+)"`)

// KeepLockFiles saves the .terraform.lock.hcl of each unit among dirs, and of its dependencies.
// Terragrunt may run init and overwrite that file, so the caller must call putBack afterwards.
func KeepLockFiles(dirs []string) (putBack func() error) {
	before := map[string][]byte{} // nil for a file that was absent
	for dirs = slices.Clone(dirs); len(dirs) > 0; dirs = dirs[1:] {
		dir := dirs[0]
		path := paths.Absolute(filepath.Join(dir, lockName))
		if _, isSeen := before[path]; isSeen || !roots.IsUnit(dir) {
			continue
		}
		lock, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			continue
		}
		before[path] = lock
		for _, match := range dependencyPath.FindAllSubmatch(roots.UnitText(dir), -1) {
			dirs = append(dirs, paths.From(dir, string(match[1])))
		}
	}
	return func() (err error) {
		for path, lock := range before {
			now, readErr := os.ReadFile(path)
			switch {
			case lock == nil && readErr == nil:
				err = cmp.Or(err, os.Remove(path))
			case !bytes.Equal(now, lock):
				err = cmp.Or(err, os.WriteFile(path, lock, 0o644))
			}
		}
		return err
	}
}
