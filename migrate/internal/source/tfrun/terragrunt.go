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

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// A unit's state is pulled by Terragrunt itself, since only it has the credentials
// and settings that the unit injects. Units are pulled one by one: "run --all"
// labels no state, and passes over excluded units. Versions are told apart by
// trying their commands, since some builds print no version.

const terragrunt = "terragrunt"

// unit is a folder that Terragrunt runs.
type unit struct {
	tool
	// workDir is where Terragrunt puts the HCL together, and binary what it runs there.
	workDir, binary string
	// busy keeps two runs of Terragrunt out of workDir, which each may write to.
	busy sync.Mutex
}

// needsTerragrunt is false for a unit that Terraform can read in place.
func needsTerragrunt(dir string, b backend) bool {
	recorded, _ := recordedBackend(dir)
	return roots.IsUnit(dir) && recorded.Type == "" && b.Type != "local"
}

func openUnit(ctx context.Context, dir, binary string) (*unit, error) {
	path, err := programPath(terragrunt)
	if err != nil {
		return nil, &nsg.Error{
			Message: dir + " is a Terragrunt unit, and terragrunt is not on the PATH",
			Hint:    "install it, or pipe `terragrunt state pull` to `--terraform -`",
		}
	}
	if full, err := programPath(binary); err == nil {
		binary = full
	}
	// Prompts get no answer. --non-interactive would say yes to creating a backend.
	env := []string{"TG_BACKEND_BOOTSTRAP=false"}
	for _, setting := range []struct{ name, oldName, value string }{
		{"TG_TF_FORWARD_STDOUT", "TERRAGRUNT_FORWARD_TF_STDOUT", "true"},
		{"TG_LOG_LEVEL", "TERRAGRUNT_LOG_LEVEL", "error"},
		{"TG_TF_PATH", "TERRAGRUNT_TFPATH", binary},
	} {
		if setting.value != "" {
			env = append(env, setting.name+"="+setting.value, setting.oldName+"="+setting.value)
		}
	}
	u := &unit{tool: tool{path: path, dir: dir, env: env, isTerragrunt: true}}
	return u, u.findWorkDir(ctx)
}

func (u *unit) findWorkDir(ctx context.Context) error {
	stdout, _, err := u.output(ctx, "info", "print")
	if err != nil {
		var oldErr error
		if stdout, _, oldErr = u.output(ctx, "terragrunt-info"); oldErr != nil {
			return err
		}
	}
	for _, object := range objectsIn(stdout) {
		// Without regard to case and underscores, the names fit both commands.
		var info struct{ WorkingDir, TerraformBinary string }
		if json.Unmarshal(object, &info, json.MatchCaseInsensitiveNames(true)) == nil && info.WorkingDir != "" {
			u.workDir, u.binary = shownFrom(u.dir, info.WorkingDir), info.TerraformBinary
			return nil
		}
	}
	return &nsg.Error{
		Message: "`terragrunt info print` names no working folder for " + u.dir,
		Hint:    "run it there to see why",
	}
}

// shownFrom spells a path under dir the way that dir is spelt.
func shownFrom(dir, path string) string {
	full, _ := filepath.Abs(dir)
	if below, ok := paths.Below(full, path); ok {
		return filepath.Join(dir, below)
	}
	return paths.From(dir, path)
}

// readHCL reads the working folder as it is now. A pull adds the generated files and the modules.
func (u *unit) readHCL(ctx context.Context) (*tfconfig.Config, error) {
	return tfconfig.Read(ctx, u.workDir, DialectOf(u.binary, u.workDir))
}

var declaringBlock = regexp.MustCompile(`\b(resource|module|import)"?\s*["{:]`)

// addsNothing reports whether the HCL that can be seen before a pull is all that declares anything.
func (u *unit) addsNothing(ctx context.Context) bool {
	stdout, _, _ := u.output(ctx, "render", "--json")
	for _, object := range objectsIn(stdout) {
		var settings struct {
			Terraform struct{ Source string }
			Generate  *map[string]struct{ Contents string }
		}
		if json.Unmarshal(object, &settings, json.MatchCaseInsensitiveNames(true)) != nil || settings.Generate == nil {
			continue
		}
		for _, file := range *settings.Generate {
			if declaringBlock.MatchString(file.Contents) {
				return false
			}
		}
		// When it cannot copy the source, Terragrunt names the unit's own folder.
		return settings.Terraform.Source == "" || u.workDir != filepath.Clean(u.dir)
	}
	return false
}

func (f *Folder) readUnit(ctx context.Context, workspace string) (*claims.Source, error) {
	f.unit.busy.Lock()
	defer f.unit.busy.Unlock()
	t, err := f.toolIn(ctx, workspace)
	if err != nil {
		return nil, err
	}
	stdout, _, err := t.output(ctx, "state", "pull")
	if err != nil {
		return nil, err
	}
	name := "the output of `terragrunt state pull` in " + f.dir
	state, err := stateIn(stdout, name)
	if err != nil {
		return nil, err
	} else if state == nil {
		return nil, f.noState(workspace, "its backend holds none")
	}
	config, err := f.unit.readHCL(ctx)
	if err != nil {
		return nil, err
	}
	e := claims.NewCollector()
	if err := isState(terraform.Decode(ctx, bytes.NewReader(state), name, e)); err != nil {
		return nil, err
	}
	return f.source(ctx, config, e, workspace, "Terragrunt unit")
}

// stateIn picks the state out of an output that hooks have written to as well.
// It returns nil if there is none.
func stateIn(output []byte, name string) (state []byte, err error) {
	const hint = "run it there, and have its hooks write to stderr"
	for _, object := range objectsIn(output) {
		var keys struct {
			Version   int      `json:"version"`
			Resources *skipped `json:"resources"`
		}
		if json.Unmarshal(object, &keys, lenient) != nil || keys.Version == 0 || keys.Resources == nil {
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

// skipped takes any JSON value, and keeps nothing of it.
type skipped struct{}

func (*skipped) UnmarshalJSONFrom(dec *jsontext.Decoder) error { return dec.SkipValue() }

// objectsIn returns the JSON objects that stand among other text.
func objectsIn(text []byte) (objects [][]byte) {
	for {
		start := bytes.IndexByte(text, '{')
		if start < 0 {
			return objects
		}
		text = text[start:]
		length := 1
		if dec := jsontext.NewDecoder(bytes.NewBuffer(text), lenient); dec.SkipValue() == nil {
			length = int(dec.InputOffset())
			objects = append(objects, text[:length])
		}
		text = text[length:]
	}
}

var dependencyPath = regexp.MustCompile(`\bconfig_path\s*=\s*"(?:\$\{get_terragrunt_dir\(\)\}/)?([^"$]+)"`)

// KeepLockFiles returns a function that puts back the lock files of the units
// among dirs, and of those that they depend on. Terragrunt runs init where it
// sees the need, and then copies the lock file into the unit's folder.
func KeepLockFiles(dirs []string) (putBack func() error) {
	before := map[string][]byte{} // nil for a file that was absent
	for dirs = slices.Clone(dirs); len(dirs) > 0; dirs = dirs[1:] {
		dir := dirs[0]
		path, _ := filepath.Abs(filepath.Join(dir, lockName))
		if _, seen := before[path]; seen || !roots.IsUnit(dir) {
			continue
		}
		lock, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			continue
		}
		before[path] = lock
		settings, _ := readOptional(filepath.Join(dir, "terragrunt.hcl"))
		for _, match := range dependencyPath.FindAllSubmatch(settings, -1) {
			dirs = append(dirs, paths.From(dir, string(match[1])))
		}
	}
	return func() (err error) {
		for path, lock := range before {
			switch now, readErr := os.ReadFile(path); {
			case lock == nil && readErr == nil:
				err = cmp.Or(err, os.Remove(path))
			case !bytes.Equal(now, lock):
				err = cmp.Or(err, os.WriteFile(path, lock, 0o644))
			}
		}
		return err
	}
}
