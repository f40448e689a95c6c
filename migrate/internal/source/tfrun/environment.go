package tfrun

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Environment is one deployment of a root module, such as prod: its variables and the location of its state. The
// zero value means the folder as a plain terraform command would run it.
type Environment struct {
	// Name is the environment's name in .nsgtidy.yaml. It is empty if command-line flags define the environment.
	Name string `yaml:"-"`
	// VarFiles give values to the variables, in the selected workspace.
	VarFiles []string `yaml:"var-files,flow,omitempty"`
	// BackendConfig holds files and KEY=VALUE settings, as for `init -backend-config`. It may hold secrets.
	BackendConfig []string `yaml:"backend-config,flow,omitempty"`
	// State is a state file or an azurerm:// blob that takes the place of the backend.
	State string `yaml:",omitempty"`
	// Workspace is empty for the default workspace.
	Workspace string `yaml:",omitempty"`
}

// choosesWorkspace reports whether the environment overrides the workspace that is selected in the folder.
func (e Environment) choosesWorkspace() bool { return e.Name != "" || e.Workspace != "" }

// PublicEnvironment returns the settings needed to find the folder's states without init, with secrets removed.
func (f *Folder) PublicEnvironment() Environment {
	public := f.opts.Environment
	public.BackendConfig = slices.DeleteFunc(slices.Clone(public.BackendConfig), mayBeSecret)
	if !f.backend.hasBlobs() || !f.backend.dependsOnInit {
		return public
	}
	for _, name := range publicSettings {
		if value := f.backend.settings[name]; value != "" {
			public.BackendConfig = append(public.BackendConfig, name+"="+value)
		}
	}
	return public
}

// placeholders are the dummy values for the backend settings that the user must fill in.
var placeholders = map[string]string{"storage_account_name": "ACCOUNT", "container_name": "CONTAINER", "key": "KEY"}

// GuessEnvironments proposes environments from the var-files and backend files under the
// folder. A setting that no file has gets a placeholder.
func (f *Folder) GuessEnvironments(ctx context.Context) []Environment {
	byName := map[string]Environment{}
	settings := map[string]map[string]string{}
	for _, path := range valueFiles(f.Dir) {
		name := f.environmentName(path)
		environment := byName[name]
		values, _ := tfconfig.ReadBackendConfig(ctx, path)
		switch {
		case holdsBackendSettings(path, values):
			environment.BackendConfig = append(environment.BackendConfig, path)
			settings[name] = values
		case strings.Contains(filepath.Base(path), ".tfvars"):
			environment.VarFiles = append(environment.VarFiles, path)
		default:
			continue
		}
		byName[name] = environment
	}
	// A file whose path names no environment is shared by all environments.
	shared := byName[""]
	delete(byName, "")
	if len(byName) == 0 {
		// No file names an environment, so propose one with the settings of this run.
		given := f.PublicEnvironment()
		byName["prod"] = Environment{VarFiles: given.VarFiles, BackendConfig: given.BackendConfig}
		settings["prod"] = f.backend.settings
	}
	inHCL, _ := f.backendIn(ctx, f.config)
	var environments []Environment
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		guess := Environment{
			Name:          name,
			VarFiles:      lists.Unique(slices.Concat(shared.VarFiles, byName[name].VarFiles)),
			BackendConfig: lists.Unique(slices.Concat(shared.BackendConfig, byName[name].BackendConfig)),
		}
		for _, setting := range inHCL.missingBlobSettings() {
			if inHCL.kind == "azurerm" && settings[name][setting]+settings[""][setting] == "" {
				guess.BackendConfig = append(guess.BackendConfig, setting+"="+placeholders[setting])
			}
		}
		environments = append(environments, guess)
	}
	return environments
}

// VarFilesUnder returns the var-files under a root's folder that Terraform reads only with -var-file.
func VarFilesUnder(dir string) []string {
	return lists.Filter(valueFiles(dir), func(path string) bool { return tfconfig.Language(path) == ".tfvars" })
}

// valueFiles returns the files under a folder that may be var-files or backend files.
// It leaves out other modules' folders, and the var-files that Terraform reads automatically.
func valueFiles(dir string) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return nil //nolint:nilerr // a guess can do without a folder that cannot be listed
		}
		switch {
		case entry.IsDir():
			isHidden := strings.HasPrefix(entry.Name(), ".")
			if hcl, _ := filepath.Glob(filepath.Join(path, "*.tf")); len(hcl) > 0 || isHidden {
				return fs.SkipDir
			}
		case slices.Contains([]string{".tfvars", ".tfbackend", ".hcl", ".conf"}, tfconfig.Language(path)):
			files = append(files, path)
		}
		return nil
	})
	return lists.Without(files, tfconfig.AutomaticVarFiles(os.DirFS(dir), dir)...)
}

func holdsBackendSettings(path string, values map[string]string) bool {
	namesAPlace := slices.ContainsFunc(placeSettings, func(name string) bool { return values[name] != "" })
	return namesAPlace && strings.Contains(filepath.Base(path), "backend") ||
		values["key"] != "" && values["container_name"] != ""
}

// genericWords occur in the paths of var-files and backend files, and name no environment.
var genericWords = []string{
	"terraform", "tfvars", "tfbackend", "backend", "backends", "azurerm", "config", "conf", "hcl", "json", "auto",
	"env", "envs", "environment", "environments", "vars", "variables", "common", "shared", "secret", "secrets",
}

// environmentName gives "dev" for env/dev/terraform.tfvars, dev.tfvars and backend-dev.hcl.
func (f *Folder) environmentName(path string) string {
	below, _ := filepath.Rel(f.Dir, path)
	words := strings.FieldsFunc(below, func(r rune) bool { return strings.ContainsRune(`/\._-`, r) })
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(genericWords, word) })
	return strings.Join(slices.Compact(words), "-")
}
