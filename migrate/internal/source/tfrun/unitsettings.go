package tfrun

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// unitSettings holds the output of `terragrunt render --json` for a unit.
type unitSettings struct {
	Terraform struct {
		Source                string
		BeforeHook, AfterHook map[string]struct{}
		ExtraArguments        map[string]struct {
			Commands, Arguments, RequiredVarFiles, OptionalVarFiles []string
			EnvVars                                                 map[string]string
		}
	}
	RemoteState struct {
		Backend string
		Config  map[string]any
	}
	// Generate is never nil in the output of render, which distinguishes it from JSON that a hook prints.
	Generate *map[string]struct {
		Path, Contents, IfExists string
		Disable                  bool
	}
	// Inputs may be secret.
	Inputs  map[string]jsontext.Value
	Skip    bool
	Exclude struct {
		If, NoRun bool
		Actions   []string
	}
}

// unitBackend returns a unit's azurerm backend if its generated code and its remote_state have all the settings.
// Any other backend gets the kind "terragrunt", since only Terragrunt can read its states.
func (f *Folder) unitBackend(ctx context.Context) backend {
	unknown := backend{kind: terragrunt, isInitialised: true, mayPull: true}
	settings := f.unit.settings
	if settings == nil || settings.passesBackendConfig() {
		return unknown
	}
	generated, err := tfconfig.ReadTree(ctx, settings.generatedBackends(), ".", DialectOf(f.unit.binary, f.workDir))
	if err != nil {
		return unknown
	}
	b, err := f.backendIn(ctx, generated)
	b.kind = cmp.Or(settings.RemoteState.Backend, b.kind)
	maps.Copy(b.settings, settingTexts(settings.RemoteState.Config))
	if err != nil || b.usesVariables || !b.hasBlobs() || f.overridesBackend(ctx, b) {
		return unknown
	}
	b.keyInHCL = b.settings["key"]
	b.isInitialised = true
	b.mayPull = true
	return b
}

// overridesBackend reports whether an override file among the unit's code puts the state elsewhere than b does.
func (f *Folder) overridesBackend(ctx context.Context, b backend) bool {
	if f.config.Backend == nil {
		return false
	}
	if file, _ := f.config.Backend.Position(); !strings.Contains(filepath.Base(file), "override.") {
		return false
	}
	override, err := f.backendIn(ctx, f.config)
	return err != nil || override.kind != b.kind || !isSamePlace(override.settings, b.settings)
}

// passesBackendConfig reports whether init may get further settings, as arguments or through TF_CLI_ARGS_init.
func (s *unitSettings) passesBackendConfig() bool {
	words := []string{os.Getenv("TF_CLI_ARGS_init")}
	for _, extra := range s.Terraform.ExtraArguments {
		words = slices.AppendSeq(append(words, extra.Arguments...), maps.Values(extra.EnvVars))
	}
	return strings.Contains(strings.Join(words, " "), "-backend-config")
}

// generatedBackends returns the files that mention a backend, among those that generate blocks are sure to write.
func (s *unitSettings) generatedBackends() fs.FS {
	files := fstest.MapFS{} // the standard library's only file system in memory
	for _, file := range *s.Generate {
		if !file.Disable && file.IfExists != "skip" && backendKeyword.MatchString(file.Contents) {
			files[path.Clean(file.Path)] = &fstest.MapFile{Data: []byte(file.Contents)}
		}
	}
	return files
}

var (
	backendKeyword = regexp.MustCompile(`\bbackend"?\s*[":]`)
	// declaringBlock matches generated code that may declare a rule. valueBlock also matches what may set a value.
	declaringBlock = regexp.MustCompile(`\b(resource|module|import)"?\s*["{:]`)
	valueBlock     = regexp.MustCompile(declaringBlock.String() + `|\b(locals|variable|data)"?\s*["{:]|\.tfvars`)
)

// mayAddCode reports whether `state pull` may generate or fetch a file whose path or contents match the pattern.
func (u *unit) mayAddCode(pattern *regexp.Regexp) bool {
	if u.settings == nil {
		return true
	}
	for _, file := range *u.settings.Generate {
		if pattern.MatchString(file.Path + "\n" + file.Contents) {
			return true
		}
	}
	// When Terragrunt cannot copy the source, it reports the unit's own folder as the working folder.
	return u.settings.Terraform.Source != "" && u.workDir == filepath.Clean(u.dir)
}

// blobIsEnough reports whether reading the state blob can replace `state pull`. It can if a pull would generate
// no code and download no module, and no hook or variable could select another workspace.
func (u *unit) blobIsEnough(config *tfconfig.Config) bool {
	if u.mayAddCode(valueBlock) || len(config.Missing) > 0 {
		return false
	}
	for _, extra := range u.settings.Terraform.ExtraArguments {
		if extra.EnvVars["TF_WORKSPACE"] != "" {
			return false
		}
	}
	return len(u.settings.Terraform.BeforeHook)+len(u.settings.Terraform.AfterHook) == 0
}

var skipArgument = regexp.MustCompile(`(?m)^\s*(skip|no_run)\s*=`)

// mayBeSkipped reports whether Terragrunt may skip the unit, so that `state pull` prints nothing.
func (u *unit) mayBeSkipped() bool {
	if u.settings == nil {
		return skipArgument.Match(roots.UnitText(u.dir))
	}
	exclude := u.settings.Exclude
	coversPull := func(action string) bool { return action == "state" || strings.HasPrefix(action, "all") }
	return u.settings.Skip || exclude.If && exclude.NoRun && slices.ContainsFunc(exclude.Actions, coversPull)
}

// variables returns the environment variables (such as TF_VAR_x) and var-files that Terragrunt passes to an
// apply. If any of them is unknown it returns nothing, since the unknown part may override the rest.
func (u *unit) variables() (environ, varFiles []string) {
	if u.settings == nil {
		return nil, nil
	}
	for name, input := range u.settings.Inputs {
		text := string(input)
		_ = json.Unmarshal(input, &text) // a string is passed bare, and any other value as JSON
		if input.Kind() != 'n' {
			environ = append(environ, "TF_VAR_"+name+"="+text)
		}
	}
	for _, extra := range u.settings.Terraform.ExtraArguments {
		if !slices.Contains(extra.Commands, "apply") {
			continue
		}
		// Give up if several blocks have var-files: the JSON loses the blocks' order, which sets their precedence.
		files := slices.Concat(extra.RequiredVarFiles, extra.OptionalVarFiles)
		if strings.Contains(strings.Join(extra.Arguments, " "), "-var") || len(files) > 0 && len(varFiles) > 0 {
			return nil, nil
		}
		for name, value := range extra.EnvVars {
			environ = append(environ, name+"="+value)
		}
		for _, file := range files {
			if found := paths.From(u.workDir, file); paths.IsFile(found) {
				varFiles = append(varFiles, found)
			} else if slices.Contains(extra.RequiredVarFiles, file) {
				return nil, nil
			}
		}
	}
	return environ, varFiles
}

// codeDir returns the folder that Terragrunt copies the unit's code from, or "" if it downloads the code.
func (u *unit) codeDir() string {
	if u.settings != nil {
		if dir := paths.From(u.dir, filepath.Clean(u.settings.Terraform.Source)); paths.IsFolder(dir) {
			return dir
		}
	}
	return ""
}
