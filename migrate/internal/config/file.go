package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

const (
	configName    = ".nsgtidy.yaml"
	configVersion = 1
)

// configFile is a parsed .nsgtidy.yaml.
type configFile struct {
	path string
	policy.Spec
	sources []sourceEntry
}

// sourceEntry is an element of the terraform list: a path or a pattern, or a root module with its environments.
type sourceEntry struct {
	// path starts from the file's folder. The paths in environments start from the working folder.
	path         string
	environments []tfrun.Environment
}

// readConfig reads a file, and checks its policy.
func readConfig(path string) (*configFile, error) {
	content, err := textfile.ReadFile(path, maxYAML)
	if err != nil {
		return nil, &nsg.Error{
			Message: "cannot read the configuration: " + err.Error(),
			Hint:    "check the path and its permissions", Err: err,
		}
	}
	file := &configFile{path: path}
	if err := file.parse(content); err != nil {
		hint := cmp.Or(nsg.Hint(err), `correct the file; the simplest is keep: ["office-*"]`)
		return nil, &nsg.Error{Message: path + ": " + oneLineMessage(err), Hint: hint, Err: err}
	}
	_, err = check.NewPolicy(file.Spec)
	return file, err
}

func (f *configFile) parse(content []byte) error {
	root, err := parseDocument(content)
	if root == nil {
		return err
	}
	// A later version may have keys that we do not know, so the version is checked before the keys.
	version := configVersion
	for pair := range slices.Chunk(root.Content, 2) {
		isVersion := root.Kind == yaml.MappingNode && resolved(pair[0]).Value == "version"
		if isVersion && pair[1].Decode(&version) == nil && (version < 0 || version > configVersion) {
			return fmt.Errorf("it has format version %d, and this nsgtidy reads up to %d", version, configVersion)
		}
	}
	err = decodeKeys(root, keys{
		"version":   func(_, value *yaml.Node) error { return value.Decode(&version) },
		"terraform": listOf(&f.sources, f.source),
		"keep":      listOf(&f.Keep, f.glob),
		"external":  listOf(&f.External, f.glob),
		"legacy":    listOf(&f.Legacy, f.glob),
		"contracts": listOf(&f.Contracts, f.contract),
		"waive":     listOf(&f.Waivers, f.waiver),
	})
	for _, glob := range slices.Concat(f.External, f.Legacy) {
		if glob.Approval != (nsg.Approval{Reason: glob.Reason}) {
			return fmt.Errorf("%s has an owner, a ticket or an expiry, which only keep and waive take", glob.Pattern)
		}
	}
	return err
}

// glob parses a plain glob, or a mapping with a glob, its NSGs and its [nsg.Approval].
func (f *configFile) glob(node *yaml.Node) (policy.Glob, error) {
	glob := policy.Glob{File: f.path}
	err := decodeEntry(node, "glob", &glob.Pattern, approvalKeys(&glob.Approval).with(keys{
		"groups": nonEmptyList(&glob.Groups),
	}))
	return glob, err
}

func (f *configFile) waiver(node *yaml.Node) (policy.Waiver, error) {
	waiver := policy.Waiver{File: f.path}
	err := decodeKeys(node, approvalKeys(&waiver.Approval).with(keys{
		"code":   text(&waiver.Code),
		"rules":  nonEmptyList(&waiver.Rules),
		"groups": nonEmptyList(&waiver.Groups),
	}))
	return waiver, err
}

func approvalKeys(approval *nsg.Approval) keys {
	reason := func(key, value *yaml.Node) error {
		err := text(&approval.Reason)(key, value)
		approval.Reason = strings.TrimSpace(approval.Reason) // a folded text ends in a line break
		return err
	}
	return keys{
		"reason":  reason,
		"owner":   text(&approval.Owner),
		"ticket":  text(&approval.Ticket),
		"expires": text(&approval.Expires),
	}
}

func (f *configFile) contract(node *yaml.Node) (policy.Contract, error) {
	contract := policy.Contract{File: f.path}
	// These keys may appear next to allow or deny, or nested inside it.
	inEitherPlace := keys{
		"direction": inOnePlace(text(&contract.Direction)),
		"protocol":  inOnePlace(text(&contract.Protocol)),
		"to":        inOnePlace(nonEmptyList(&contract.To)),
	}
	var accessKeys []nsg.Access
	flows := func(access nsg.Access) decoder {
		return func(_, value *yaml.Node) error {
			if isNull(value) {
				return nil
			}
			accessKeys = append(accessKeys, access)
			contract.Access = access
			return decodeKeys(value, inEitherPlace.with(keys{
				"ports":  nonEmptyList(&contract.Ports),
				"from":   nonEmptyList(&contract.From),
				"except": listOf(&contract.Except, textEntry),
			}))
		}
	}
	err := decodeKeys(node, inEitherPlace.with(keys{
		"name":   text(&contract.Name),
		"groups": nonEmptyList(&contract.Groups),
		"allow":  flows(nsg.Allow),
		"deny":   flows(nsg.Deny),
	}))
	if len(accessKeys) > 1 || len(accessKeys) == 0 && err == nil {
		err = fmt.Errorf("line %d: a contract takes either allow or deny; write two for both", node.Line)
	}
	return contract, err
}

func (f *configFile) source(node *yaml.Node) (sourceEntry, error) {
	var entry sourceEntry
	environments := func(_, value *yaml.Node) error {
		if value.Kind != yaml.MappingNode && !isNull(value) {
			return errorAtLine(value.Line, "environments must map each name to its settings",
				"write it without dashes, as in environments: {prod: {var-files: [prod.tfvars]}}")
		}
		var byName map[string]yaml.Node
		err := value.Decode(&byName)
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			environment, entryErr := f.environment(name, resolved(new(byName[name])))
			entry.environments = append(entry.environments, environment)
			err = cmp.Or(err, entryErr)
		}
		return err
	}
	err := decodeEntry(node, "path", &entry.path, keys{"environments": environments})
	return entry, err
}

func (f *configFile) environment(name string, node *yaml.Node) (tfrun.Environment, error) {
	env := tfrun.Environment{Name: name}
	if name == "" || isNull(node) {
		return env, fmt.Errorf("line %d: the environment %q is empty; write {} if it needs no setting", node.Line, name)
	}
	err := decodeKeys(node, keys{
		"var-files":      listOf(&env.VarFiles, textEntry),
		"backend-config": listOf(&env.BackendConfig, textEntry),
		"state":          text(&env.State),
		"workspace":      text(&env.Workspace),
	})
	if env.State != "" && len(env.BackendConfig) > 0 {
		return env, fmt.Errorf("line %d: an environment takes either state or backend-config", node.Line)
	}
	if env.State != "" {
		env.State = f.resolve(env.State)
	}
	for i, path := range env.VarFiles {
		env.VarFiles[i] = f.resolve(path)
	}
	for i, entry := range env.BackendConfig {
		if tfrun.IsBackendFile(entry) {
			env.BackendConfig[i] = f.resolve(entry)
		}
	}
	return env, err
}

// resolve converts a path relative to the file's folder into one relative to the working folder.
func (f *configFile) resolve(path string) string { return paths.From(filepath.Dir(f.path), path) }
