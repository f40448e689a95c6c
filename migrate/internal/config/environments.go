package config

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// sourceEntry is an element of the terraform list: a path or a pattern, or a root module with its environments.
type sourceEntry struct {
	Path         string                       `yaml:"path"`
	Environments map[string]*environmentEntry `yaml:"environments"`
}

func (e *sourceEntry) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&e.Path)
	}
	if list := valueOf(node, "environments"); list != nil && list.Kind != yaml.MappingNode && !isNull(list) {
		return &nsg.Error{
			Message: fmt.Sprintf("line %d: environments must map each name to its settings", list.Line),
			Hint:    "write it without dashes, as in environments: {prod: {var-files: [prod.tfvars]}}",
		}
	}
	type fields sourceEntry
	if err := decodeKeys(node, (*fields)(e)); err != nil {
		return err
	}
	if e.Path == "" {
		return fmt.Errorf("line %d: an entry has no path", node.Line)
	}
	for name, environment := range e.Environments {
		if name == "" || environment == nil {
			return fmt.Errorf("line %d: the environment %q is empty; write {} if it needs no setting", node.Line, name)
		}
	}
	return nil
}

type environmentEntry struct {
	VarFiles      listOf[string] `yaml:"var-files"`
	BackendConfig listOf[string] `yaml:"backend-config"`
	State         string         `yaml:"state"`
	Workspace     string         `yaml:"workspace"`
}

func (e *environmentEntry) UnmarshalYAML(node *yaml.Node) error {
	type fields environmentEntry
	if err := decodeKeys(node, (*fields)(e)); err != nil {
		return err
	}
	if e.State != "" && len(e.BackendConfig) > 0 {
		return fmt.Errorf("line %d: an environment takes either state or backend-config", node.Line)
	}
	return nil
}

// resolve makes the paths, which start from the file's folder, start from the working folder.
func (e *environmentEntry) resolve(name, dir string) tfrun.Environment {
	environment := tfrun.Environment{Name: name, Workspace: e.Workspace}
	if e.State != "" {
		environment.State = paths.From(dir, e.State)
	}
	for _, path := range e.VarFiles {
		environment.VarFiles = append(environment.VarFiles, paths.From(dir, path))
	}
	for _, entry := range e.BackendConfig {
		if _, _, isSetting := tfrun.CutSetting(entry); !isSetting {
			entry = paths.From(dir, entry)
		}
		environment.BackendConfig = append(environment.BackendConfig, entry)
	}
	return environment
}

// addEnvironments records the environments of an entry in the file at path. They
// hold for that root however the run came to it.
func (g *gatherer) addEnvironments(entry sourceEntry, path string) error {
	dir := filepath.Dir(path)
	root := paths.From(dir, entry.Path)
	if len(entry.Environments) > 0 && !paths.IsFolder(root) {
		return &nsg.Error{
			Message: fmt.Sprintf("%s gives environments to %s, which is not a folder", path, entry.Path),
			Hint:    "write the path of one root module, starting from that file's folder",
		}
	}
	key := paths.Real(root)
	for _, name := range slices.Sorted(maps.Keys(entry.Environments)) {
		if slices.ContainsFunc(g.environments[key], func(e tfrun.Environment) bool { return e.Name == name }) {
			return &nsg.Error{
				Message: fmt.Sprintf("%s lists the environment %s of %s a second time", path, name, entry.Path),
				Hint:    "keep one entry for it, in one file",
			}
		}
		g.environments[key] = append(g.environments[key], entry.Environments[name].resolve(name, dir))
	}
	return nil
}

// assignEnvironmentFlags gives --var-file and --backend-config to the one folder that chooses the NSGs.
func (g *gatherer) assignEnvironmentFlags() error {
	flag := "--var-file"
	if len(g.options.BackendConfig) > 0 {
		flag = "--backend-config"
	} else if len(g.options.VarFiles) == 0 {
		return nil
	}
	var folders []*source.Ref
	for i, ref := range g.Sources {
		if g.ChoosesNSGs(ref.Path) && paths.IsFolder(ref.Path) {
			folders = append(folders, &g.Sources[i])
		}
	}
	switch len(folders) {
	case 0:
		return &nsg.Error{
			Message: flag + " needs a configuration folder as --terraform",
			Hint:    "pass the folder, or leave out " + flag + ": a plan or a state does not need it",
		}
	case 1:
		folders[0].VarFiles = g.options.VarFiles
		folders[0].BackendConfig = g.options.BackendConfig
		return nil
	}
	return &nsg.Error{
		Message: flag + " is for one root module, and this run has " + folders[0].Path + " and " + folders[1].Path,
		Hint:    "run each by itself, or list each root's environments in .nsgtidy.yaml",
	}
}

// expandEnvironments replaces each root that has environments with one source for each.
// Those that were not chosen only protect.
func (g *gatherer) expandEnvironments() error {
	chosen := g.options.Environments
	var expanded []source.Ref
	var known []string
	choosesNSGs := map[string]bool{}
	for _, ref := range g.Sources {
		environments := g.environments[paths.Real(ref.Path)]
		byFlags := ref.Environment
		isChoosing := !ref.OnlyProtects && g.ChoosesNSGs(ref.Path)
		// Without --environment, --var-file and --backend-config describe an environment of their own.
		hasOwn := len(chosen) == 0 && len(byFlags.VarFiles)+len(byFlags.BackendConfig) > 0
		if len(environments) == 0 || hasOwn || ref.Err != nil {
			expanded = append(expanded, ref)
			// A run for dev must not clean a shared root's NSGs, unless that root was typed.
			choosesNSGs[ref.Path] = g.typed[ref.Path] && !ref.Found
		}
		for _, environment := range environments {
			one := ref
			one.Environment = environment
			isChosen := len(chosen) == 0 || slices.Contains(chosen, environment.Name)
			one.OnlyProtects = ref.OnlyProtects || hasOwn || !isChosen
			if !one.OnlyProtects {
				one.VarFiles = slices.Concat(one.VarFiles, byFlags.VarFiles)
				one.BackendConfig = slices.Concat(one.BackendConfig, byFlags.BackendConfig)
				choosesNSGs[ref.Path] = isChoosing
			}
			if isChoosing {
				known = append(known, environment.Name)
			}
			expanded = append(expanded, one)
		}
	}
	g.Sources = expanded
	if len(chosen) > 0 {
		g.typed = choosesNSGs
	}
	return checkChosen(chosen, known)
}

func checkChosen(chosen, known []string) error {
	for _, name := range chosen {
		if slices.Contains(known, name) {
			continue
		}
		hint := "list each root's environments in .nsgtidy.yaml, or use --backend-config and --var-file"
		if len(known) > 0 {
			hint = "choose among " + strings.Join(slices.Compact(slices.Sorted(slices.Values(known))), ", ")
		}
		return &nsg.Error{Message: fmt.Sprintf("no root module of this run has the environment %q", name), Hint: hint}
	}
	return nil
}
