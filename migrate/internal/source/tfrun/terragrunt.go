package tfrun

import (
	"bytes"
	"context"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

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

const (
	terragrunt = "terragrunt"
	unitFile   = "terragrunt.hcl"
)

// unit is a folder that Terragrunt runs.
type unit struct {
	tool
	// workDir is where Terragrunt puts the HCL together, and binary what it runs there.
	workDir, binary string
	// busy keeps two runs of Terragrunt out of workDir, which each may write to.
	busy sync.Mutex
	// settings renders the unit once. It may return nil.
	settings func() *unitSettings
}

// needsTerragrunt is false for a unit that Terraform can read in place.
func (f *Folder) needsTerragrunt() bool {
	recorded, _ := recordedBackend(f.dir)
	return !f.opts.noPrograms && roots.IsUnit(f.dir) && recorded.kind == "" && f.backend.kind != "local"
}

// openUnit has Terragrunt put the HCL together, and reads that in place of the folder's own.
func (f *Folder) openUnit(ctx context.Context) (err error) {
	if !f.backend.mayPull {
		return &nsg.Error{
			Message: f.dir + " is a Terragrunt unit, which chooses its own state",
			Hint:    "give it neither a backend-config nor a state",
		}
	}
	if f.unit, err = newUnit(ctx, f.dir, f.opts.Binary); err != nil {
		return err
	}
	f.workDir = f.unit.workDir
	f.config, err = f.unit.readHCL(ctx)
	return err
}

func newUnit(ctx context.Context, dir, binary string) (*unit, error) {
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
	u.settings = sync.OnceValue(func() *unitSettings { return u.render(ctx) })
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
			u.workDir = shownFrom(u.dir, info.WorkingDir)
			u.binary = info.TerraformBinary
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
	if below, ok := paths.Below(paths.Absolute(dir), path); ok {
		return filepath.Join(dir, below)
	}
	return paths.From(dir, path)
}

// readHCL reads the working folder as it is now. A pull adds the generated files and the modules.
func (u *unit) readHCL(ctx context.Context) (*tfconfig.Config, error) {
	return tfconfig.Read(ctx, u.workDir, DialectOf(u.binary, u.workDir))
}

func (f *Folder) pullUnit(ctx context.Context, workspace string) (*loadedState, error) {
	f.unit.busy.Lock()
	defer f.unit.busy.Unlock()
	f.unit.settings() // rendering writes to the cache too
	t, err := f.toolIn(ctx, workspace, false)
	if err != nil {
		return nil, err
	}
	stdout, _, err := t.output(ctx, "state", "pull")
	if err != nil {
		return nil, err
	}
	name := "the output of `terragrunt state pull` in " + f.dir
	pulled, err := stateIn(stdout, name)
	switch {
	case err != nil:
		return nil, err
	case pulled == nil && f.unit.mayBeSkipped():
		return nil, &nsg.Error{
			Message: "Terragrunt does not run " + f.dir + " (see its exclude block or skip), so its state is not known",
			Hint:    `let the unit run the action "state", or pass a file of its state in place of the unit`,
		}
	case pulled == nil:
		return nil, f.noState(workspace, "its backend holds none")
	}
	s := newState("Terragrunt unit")
	if recorded, _ := recordedBackend(f.workDir); recorded.hasBlobs() {
		key := recorded.blobName(workspace)
		f.watchLease(s, key, func() ([]Blob, error) { return listBlobs(ctx, f.opts, recorded.container(), key) })
	}
	return s, s.finish(terraform.Decode(ctx, bytes.NewReader(pulled), name, s))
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
		dec := jsontext.NewDecoder(bytes.NewBuffer(text), lenient)
		if dec.SkipValue() == nil {
			length = int(dec.InputOffset())
			objects = append(objects, text[:length])
		}
		text = text[length:]
	}
}
