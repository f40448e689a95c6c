package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// addEnvironments records the environments of an entry. They apply even if --terraform names the root.
func (g *gatherer) addEnvironments(file *configFile, entry sourceEntry) error {
	root := paths.Real(file.resolve(entry.path))
	for _, environment := range entry.environments {
		hasName := func(other tfrun.Environment) bool { return other.Name == environment.Name }
		switch {
		case !paths.IsFolder(root):
			return &nsg.Error{
				Message: fmt.Sprintf("%s gives environments to %s, which is not a folder", file.path, entry.path),
				Hint:    "write the path of one root module, starting from that file's folder",
			}
		case slices.ContainsFunc(g.environments[root], hasName):
			return &nsg.Error{
				Message: file.path + " lists the environment " + environment.Name + " of " + entry.path + " again",
				Hint:    "keep one entry for the environment, in one file",
			}
		}
		g.environments[root] = append(g.environments[root], environment)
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
		Hint:    "run each by itself, or list each root module's environments in .nsgtidy.yaml",
	}
}

// expandEnvironments replaces each root module that has environments with one source per environment. Those that
// --environment does not select get OnlyProtects.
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
		flagsAreEnvironment := len(chosen) == 0 && len(byFlags.VarFiles)+len(byFlags.BackendConfig) > 0
		if len(environments) == 0 || flagsAreEnvironment || ref.Err != nil {
			expanded = append(expanded, ref)
			// A run for dev must not clean the NSGs of a shared root module, unless --terraform names it.
			choosesNSGs[ref.Path] = g.typed[ref.Path] && !ref.Found
		}
		for _, environment := range environments {
			inEnvironment := ref
			inEnvironment.Environment = environment
			isChosen := len(chosen) == 0 || slices.Contains(chosen, environment.Name)
			inEnvironment.OnlyProtects = ref.OnlyProtects || flagsAreEnvironment || !isChosen
			if !inEnvironment.OnlyProtects {
				inEnvironment.ByFlags = byFlags
				inEnvironment.VarFiles = slices.Concat(inEnvironment.VarFiles, byFlags.VarFiles)
				inEnvironment.BackendConfig = slices.Concat(inEnvironment.BackendConfig, byFlags.BackendConfig)
				choosesNSGs[ref.Path] = isChoosing
			}
			if isChoosing {
				known = append(known, environment.Name)
			}
			expanded = append(expanded, inEnvironment)
		}
	}
	g.Sources = expanded
	if len(chosen) > 0 {
		g.typed = choosesNSGs
	}
	return checkEnvironmentNames(chosen, known)
}

func checkEnvironmentNames(chosen, known []string) error {
	unknown := lists.Without(chosen, known...)
	if len(unknown) == 0 {
		return nil
	}
	hint := "list each root module's environments in .nsgtidy.yaml, or leave out --environment"
	if len(known) > 0 {
		slices.Sort(known)
		hint = "choose among " + strings.Join(slices.Compact(known), ", ")
	}
	return &nsg.Error{Message: fmt.Sprintf("no root module of this run has the environment %q", unknown[0]), Hint: hint}
}
