package tfrun

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// unitSettings is what `terragrunt render --json` says of a unit.
type unitSettings struct {
	Terraform struct {
		Source         string
		ExtraArguments map[string]struct {
			Commands, Arguments, RequiredVarFiles, OptionalVarFiles []string
			EnvVars                                                 map[string]string
		}
	}
	// Generate is nil in any other JSON, such as a hook's.
	Generate *map[string]struct{ Contents string }
	// Inputs may be secret.
	Inputs  map[string]jsontext.Value
	Skip    bool
	Exclude struct {
		If, NoRun bool
		Actions   []string
	}
}

// render returns nil if Terragrunt is too old for the command, or fails.
func (u *unit) render(ctx context.Context) *unitSettings {
	stdout, _, _ := u.output(ctx, "render", "--json")
	for _, object := range objectsIn(stdout) {
		var settings unitSettings
		if json.Unmarshal(object, &settings, json.MatchCaseInsensitiveNames(true)) == nil && settings.Generate != nil {
			return &settings
		}
	}
	return nil
}

var declaringBlock = regexp.MustCompile(`\b(resource|module|import)"?\s*["{:]`)

// addsNothing reports whether the HCL that can be seen before a pull is all that declares anything.
func (u *unit) addsNothing() bool {
	settings := u.settings()
	if settings == nil {
		return false
	}
	for _, file := range *settings.Generate {
		if declaringBlock.MatchString(file.Contents) {
			return false
		}
	}
	// When it cannot copy the source, Terragrunt names the unit's own folder.
	return settings.Terraform.Source == "" || u.workDir != filepath.Clean(u.dir)
}

var skipArgument = regexp.MustCompile(`(?m)^\s*(skip|no_run)\s*=`)

// mayBeSkipped reports whether Terragrunt may answer `state pull` with nothing, without running it.
func (u *unit) mayBeSkipped() bool {
	settings := u.settings()
	if settings == nil {
		text, _ := readOptional(filepath.Join(u.dir, unitFile))
		return skipArgument.Match(text)
	}
	exclude := settings.Exclude
	coversPull := func(action string) bool { return action == "state" || strings.HasPrefix(action, "all") }
	return settings.Skip || exclude.If && exclude.NoRun && slices.ContainsFunc(exclude.Actions, coversPull)
}

// variables returns what Terragrunt gives to an apply: TF_VAR_ entries, and var-files.
// It returns nothing if they cannot be known, since some of them would be wrong values.
func (u *unit) variables() (environ, varFiles []string) {
	settings := u.settings()
	if settings == nil {
		return nil, nil
	}
	for name, input := range settings.Inputs {
		text := string(input)
		_ = json.Unmarshal(input, &text) // a string is passed bare, and any other value as JSON
		if input.Kind() != 'n' {
			environ = append(environ, "TF_VAR_"+name+"="+text)
		}
	}
	for _, extra := range settings.Terraform.ExtraArguments {
		if !slices.Contains(extra.Commands, "apply") {
			continue
		}
		// The JSON does not keep the order of the blocks, which decides between their files.
		hasFiles := len(extra.RequiredVarFiles)+len(extra.OptionalVarFiles) > 0
		if strings.Contains(strings.Join(extra.Arguments, " "), "-var") || hasFiles && len(varFiles) > 0 {
			return nil, nil
		}
		for name, value := range extra.EnvVars {
			environ = append(environ, name+"="+value)
		}
		for _, path := range slices.Concat(extra.RequiredVarFiles, extra.OptionalVarFiles) {
			if found := paths.From(u.workDir, path); paths.IsFile(found) {
				varFiles = append(varFiles, found)
			} else if slices.Contains(extra.RequiredVarFiles, path) {
				return nil, nil
			}
		}
	}
	return environ, varFiles
}

// codeDir returns the folder that Terragrunt copies the unit's code from, or "" if it downloads the code.
func (u *unit) codeDir() string {
	if settings := u.settings(); settings != nil {
		if dir := paths.From(u.dir, filepath.Clean(settings.Terraform.Source)); paths.IsFolder(dir) {
			return dir
		}
	}
	return ""
}
