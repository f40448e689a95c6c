// Package rewrite generates HCL, with import blocks so that applying it changes nothing in Azure. [Run] turns
// inline rules into standalone resources, and adopts (declares and imports) live rules. [Import] declares whole
// NSGs.
//
// For each NSG, Run reads the inline rules (inline.go), looks for a reason to refuse (refusal.go), and only then
// writes resources (resource.go, loop.go) and imports (imports.go). The user's expressions are copied as text
// and files are edited by byte range, so the rest of a file is unchanged. Live rules are adopted last, in the
// root module (adopt.go).
package rewrite

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Options says what to rewrite.
type Options struct {
	// Targets limits the rewrite to these NSG addresses. A module's address selects all the NSGs in it.
	Targets []string
	Adopt   []Adoption
	// AllowSensitive accepts that later plans may print a sensitive value of a rule.
	AllowSensitive bool
	Dialect        tfconfig.Dialect
	// Run holds the selected workspace and the variables.
	Run tfconfig.Run
	// State returns the NSG addresses in the states of all workspaces. On error it returns those that it could read.
	// It is called at most once, and only if a module's instance keys cannot be determined from the code.
	State func() ([]string, error)
}

// Result is a rewrite in memory. [Files.Write] writes it to disk.
type Result struct {
	Groups   []RewrittenNSG
	Findings []nsg.Finding
	Files    Files
}

// RewrittenNSG describes the rewrite of one NSG's resource block.
type RewrittenNSG struct {
	// Address has no instance keys.
	Address string `json:"address"`
	// File and Line locate the NSG's block: before a rewrite, or after an import.
	File string `json:"file"`
	Line int    `json:"line"`
	// Resources holds the addresses of the new resources.
	Resources []string `json:"resources"`
	// Adopted holds the names of the live rules that were adopted.
	Adopted []string `json:"adopted"`
	// Instances holds Address with instance keys, once for each instance that gets imports.
	Instances []string `json:"instances"`
}

type rewriter struct {
	Options
	Result
	editor
	config *tfconfig.Config
	root   *editedFolder
	// run evaluates with the selected workspace and variables. constants knows only values that all runs share.
	run, constants *tfconfig.View
	// standalone holds the rule resources of the run, by the rule's name in lower case.
	standalone map[string][]tfconfig.Instance

	// Both return addresses with instance keys: state those of the NSGs in the states, and moduleInstances those of
	// the modules under the run's variables.
	state           func() ([]string, error)
	moduleInstances func() []string
	// assumedKeys holds the instance keys that were taken from --target, variables or states, by module call.
	assumedKeys map[*tfconfig.Call][]cty.Value
}

// Run computes the rewrite of the root module in dir. It changes no file.
func Run(ctx context.Context, dir string, opts Options) (*Result, error) {
	config, err := tfconfig.Read(ctx, dir, opts.Dialect)
	if err != nil {
		return nil, err
	}
	if len(config.Root.Files) == 0 {
		return nil, &nsg.Error{
			Message: dir + " holds no Terraform configuration",
			Hint:    "pass the folder in which you run `terraform apply`",
		}
	}
	nsgs := findNSGs(config)
	if err := checkTargets(opts.Targets, nsgs); err != nil {
		return nil, err
	}
	run := config.Evaluate(ctx, opts.Run, nil).Defaulted
	w := &rewriter{
		Options:         opts,
		config:          config,
		run:             run,
		constants:       config.Evaluate(ctx, tfconfig.Run{}, nil).Certain,
		standalone:      standaloneRules(config, run),
		state:           sync.OnceValues(opts.State),
		moduleInstances: sync.OnceValue(run.ModuleInstances),
		assumedKeys:     map[*tfconfig.Call][]cty.Value{},
		editor:          newEditor(),
	}
	w.root = w.folder(config.Root)
	adoptions := w.assign(opts.Adopt)
	for _, g := range nsgs {
		if !slices.ContainsFunc(g.uses, func(r *tfconfig.Resource) bool { return w.isTargeted(r.Address()) }) {
			continue
		}
		if refused := w.rewrite(g, adoptions); refused != nil {
			address := cmp.Or(refused.use, g.Resource).Address()
			finding := CannotRewrite.Refusal(address+" cannot be rewritten: "+refused.why+".", refused.steps)
			finding.Subject = address
			w.report(cmp.Or(refused.place, positionOf(&g.Block)), finding)
		}
	}
	w.importEarlierExports()
	w.noteMissingModules()
	w.Files, err = w.editedFiles()
	if len(w.Files) > 0 {
		w.noteAssumedInstances()
	}
	if err := cmp.Or(context.Cause(ctx), err); err != nil { // after ctx is done, every value evaluates to unknown
		return nil, err
	}
	return &w.Result, nil
}

func checkTargets(targets []string, nsgs []*nsgResource) error {
	var addresses []string
	for _, g := range nsgs {
		addresses = append(addresses, lists.Map(g.uses, (*tfconfig.Resource).Address)...)
	}
	slices.Sort(addresses)
	for _, target := range targets {
		if _, diags := hclsyntax.ParseTraversalAbs([]byte(target), "", hcl.InitialPos); diags.HasErrors() {
			return &nsg.Error{
				Message: fmt.Sprintf("the target %q is not an address", target),
				Hint:    `write it as for Terraform, and quote it for the shell: 'module.net["a"]'`,
			}
		}
		if !slices.ContainsFunc(addresses, Options{Targets: []string{target}}.isTargeted) {
			return &nsg.Error{
				Message: fmt.Sprintf("the target %q matches no NSG", target),
				Hint:    "the configuration has " + cmp.Or(strings.Join(addresses, ", "), "no NSGs"),
			}
		}
	}
	return nil
}

// isTargeted reports whether the targets cover a block's address, which has no instance keys.
func (o Options) isTargeted(block string) bool {
	covers := func(target string) bool { return tfconfig.IsWithin(block, tfconfig.StripKeys(target)) }
	return len(o.Targets) == 0 || slices.ContainsFunc(o.Targets, covers)
}

// rewrite moves one NSG's inline rules and adopts its live rules. If it returns a refusal, it has done neither.
func (w *rewriter) rewrite(g *nsgResource, asked map[*tfconfig.Resource][]Adoption) *refusal {
	var in inlineRules
	var refused *refusal
	isMovable := slices.ContainsFunc(g.uses, hasInline)
	if isMovable {
		in, refused = w.rulesToMove(g)
		isMovable = refused == nil
	}
	// A refusal blocks the whole write, so an NSG that has no rules in any run is skipped instead.
	if refused != nil && slices.ContainsFunc(g.uses, givesRules) {
		return refused
	}
	var adoptions []adoption
	for _, use := range g.uses {
		for _, a := range asked[use] {
			prepared, refused := w.prepare(a, use)
			if refused != nil {
				return refused.about(use)
			}
			adoptions = append(adoptions, prepared)
		}
	}
	if isMovable {
		w.move(g, in)
	}
	for _, a := range adoptions {
		w.adopt(a)
	}
	return nil
}

// noteMissingModules reports all modules that are not installed in one warning, as `terraform init` fixes them all.
func (w *rewriter) noteMissingModules() {
	missing := lists.Filter(w.config.Missing, func(c *tfconfig.Call) bool { return w.isTargeted(c.Address()) })
	if len(missing) == 0 {
		return
	}
	modules := missing[0].Address()
	if len(missing) > 1 {
		modules = fmt.Sprintf("%d modules, such as %s,", len(missing), modules)
	}
	w.report(positionOf(&missing[0].Block), moduleNotSeen.New(
		"The code of "+modules+" was not found, so any inline rules there stay as they are.",
		"Run `terraform init`, and then this command again."))
}

type position struct {
	file string
	line int
}

func startOf(r hcl.Range) position { return position{r.Filename, r.Start.Line} }

func positionOf(b *tfconfig.Block) position { return position{b.Parts[0].File.Path, b.Parts[0].Line} }

// report adds a finding, unless there is already one with the same message and position.
func (r *Result) report(at position, f nsg.Finding) {
	f.File = at.file
	f.Line = at.line
	isSame := func(other nsg.Finding) bool {
		return other.Message == f.Message && other.File == f.File && other.Line == f.Line
	}
	if !slices.ContainsFunc(r.Findings, isSame) {
		r.Findings = append(r.Findings, f)
	}
}

// record finds or adds an NSG's entry in Result.Groups. The pointer is valid until the next call.
func (w *rewriter) record(use *tfconfig.Resource) *RewrittenNSG {
	address := use.Address()
	i := slices.IndexFunc(w.Groups, func(g RewrittenNSG) bool { return g.Address == address })
	if i < 0 {
		i = len(w.Groups)
		file, line := use.Position()
		w.Groups = append(w.Groups, RewrittenNSG{Address: address, File: file, Line: line})
	}
	return &w.Groups[i]
}
