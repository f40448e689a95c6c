package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/rewrite"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// planForCode is [run.plan] for migrate and import. It fails if a Terraform source is unreadable, since that may
// declare the same rules. It also fails if an NSG is unreadable, which would otherwise be skipped silently.
func (r *run) planForCode(ctx context.Context) (*Plan, error) {
	result, err := r.plan(ctx)
	if err != nil {
		return nil, err
	}
	errs := r.found.Errors
	for _, unread := range r.declared.claims().Unread() {
		errs = append(errs, fmt.Errorf("%s may declare the same rules: %w", unread.Name, unread.Unread))
	}
	for _, unread := range r.found.Unread {
		if r.found.Named || !errors.Is(unread.Err, nsg.ErrNotFound) { // an NSG that is gone has no rules
			errs = append(errs, fmt.Errorf("in %s: %w", unread.ID.ResourceGroup, unread.Err))
		}
	}
	return result.Plan, errors.Join(errs...)
}

// ruleRefusals returns the findings that prevent declaring a requested live rule: a stale decision, or a
// sensitive value. sensitiveFlag is the flag that allows such a value.
func ruleRefusals(g *GroupPlan, rule RulePlan, kind *check.Kind, sensitiveFlag string) (refusals []nsg.Finding) {
	for _, f := range g.Findings {
		if f.Code == check.StaleDecision.Code && slices.Contains(f.Rules, rule.Name) {
			f.Severity = nsg.SeverityError
			f.Refuses = true
			refusals = append(refusals, f)
		}
	}
	if mask := g.marks(); mask != nil && mask.Fields(rule.Name) != 0 {
		refusals = append(refusals, sensitive.Apply(mask, kind.Refusal(
			fmt.Sprintf("The rule %q of %s has a value that Terraform marks sensitive in another rule.",
				rule.Name, g.ID.Name),
			"Declare the rule by hand, or add "+sensitiveFlag+" to write that value into the code.", rule.Name)))
	}
	return refusals
}

// doubtRefusals returns a refusal for each other root module that may declare rules in the NSG. It is for rules
// that the user did not name one by one.
func doubtRefusals(g *GroupPlan, kind *check.Kind, otherWay string) (refusals []nsg.Finding) {
	for _, doubt := range g.input.Owner.Doubts {
		note := check.OtherRoot(doubt, g.ID.Name)
		refusal := kind.Refusal(note.Message, note.Hint+" "+otherWay)
		refusal.Subject = g.ID.Name
		refusal.Cause = doubt.Root
		refusals = append(refusals, refusal)
	}
	return refusals
}

// adoptionPicker chooses the live rules that migrate declares in one folder.
type adoptionPicker struct {
	*run
	dir string
	// patterns are the --adopt globs as given, including any NSG/ prefix.
	patterns []string
	globs    *policy.Globs
	// state is the state of the folder's selected workspace, or of its chosen environment.
	state *source.Result

	owners    ownerIndex
	isUsed    map[*Glob]bool
	adoptions []rewrite.Adoption
	findings  []nsg.Finding
}

func (r *run) pickAdoptions(ctx context.Context, dir string, patterns []string) (*adoptionPicker, error) {
	// The globs have the syntax of --keep.
	parsed, err := check.NewPolicy(Policy{Keep: lists.Map(patterns, func(p string) Glob { return Glob{Pattern: p} })})
	if err != nil {
		return nil, err
	}
	plan, err := r.planForCode(ctx)
	if err != nil {
		return nil, err
	}
	p := &adoptionPicker{run: r, dir: dir, patterns: patterns, globs: parsed.Keeps, isUsed: map[*Glob]bool{}}
	p.owners = r.declared.owners(ctx)
	for i, result := range r.declared.inventory.Results {
		switch {
		case !result.Selected || result.Ref().OnlyProtects || !paths.SameFile(result.Path, dir):
		case p.state != nil:
			return nil, &nsg.Error{
				Message: dir + " has several environments, and rules are adopted in one at a time",
				Hint:    "add --environment " + p.state.Ref().Name + ", and then run this for the next",
			}
		default:
			p.state = &r.declared.inventory.Results[i]
		}
	}
	if p.state == nil {
		return nil, &nsg.Error{Message: dir + " is not in the chosen environment", Hint: "check --environment"}
	}
	for _, g := range plan.Groups {
		p.pickFrom(g)
	}
	p.noteUnreadNSGs()
	p.noteUnusedGlobs()
	return p, nil
}

// isAsked reports whether the user asked to adopt a rule, and whether by its exact name. A row of the decision
// sheet overrides the globs.
func (p *adoptionPicker) isAsked(g *GroupPlan, rule string) (isAsked, byName bool) {
	if row := g.input.Policy.Sheet.Find(g.ID, rule); row != nil {
		return row.Choice == policy.Adopt, true
	}
	globs := p.globs.In(g.ID, nil).Matching(rule)
	return len(globs) > 0, slices.ContainsFunc(globs, func(g *Glob) bool { return names.IsLiteral(g.Pattern) })
}

func (p *adoptionPicker) pickFrom(g *GroupPlan) {
	i := slices.IndexFunc(p.state.Groups, func(own declared.GroupClaims) bool { return own.ID.Matches(g.ID) })
	isInState := i >= 0
	var rules []nsg.Rule
	var refusals []nsg.Finding
	hasWildcard := false
	for _, rule := range g.Rules {
		isAsked, byName := p.isAsked(g, rule.Name)
		declarer := p.otherOwner(rule)
		switch {
		case !isAsked:
		case !byName && (rule.SupersededBy != "" || rule.LeftBehind != nil):
			// A wildcard is not meant to declare a rule twice, or to bring back one that the code dropped.
		case isInState && declarer != "":
			p.note(g, "is declared by "+declarer, rule.Name)
		case isInState && rule.Status != Unmanaged && len(rule.DeclaredBy) == 0 && byName:
			p.note(g, "is "+string(rule.Status)+": "+rule.Reason, rule.Name)
		case rule.Status == Unmanaged:
			rules = append(rules, rule.Rule)
			refusals = append(refusals, ruleRefusals(g, rule, rewrite.CannotRewrite, "--allow-sensitive")...)
			hasWildcard = hasWildcard || !byName
		}
	}
	if len(rules) == 0 {
		return
	}
	switch owner := p.owners.of(g.ID); {
	case owner != nil && !isInState: // another folder declares the NSG, and must adopt its rules
		return
	case !isInState || p.state.Groups[i].Resource.Address == "":
		p.pointElsewhere(g.ID, nsg.Names(rules), owner, isInState)
		return
	}
	p.markUsed(g.ID, nsg.Names(rules)...)
	if hasWildcard {
		refusals = append(refusals, doubtRefusals(g, rewrite.CannotRewrite, "Or name each rule with --adopt.")...)
	}
	if len(refusals) > 0 {
		p.findings = append(p.findings, refusals...)
		return
	}
	adoption := rewrite.Adoption{Group: p.state.Groups[i].ID, Address: p.state.Groups[i].Resource.Address, Rules: rules}
	for _, c := range g.input.Owner.Claims {
		if !c.Kind.Declares() {
			pending := rewrite.Pending{Name: c.Name, Origin: c.Origin, IsImport: c.Kind == declared.Import}
			adoption.Pending = append(adoption.Pending, pending)
		}
	}
	p.adoptions = append(p.adoptions, adoption)
}

// otherOwner names a source outside the folder that declares a rule, or returns "".
func (p *adoptionPicker) otherOwner(rule RulePlan) string {
	for _, origin := range rule.DeclaredBy {
		isOwn := func(r source.Result) bool { return r.Name == origin.Source && paths.SameFile(r.Path, p.dir) }
		if !slices.ContainsFunc(p.declared.inventory.Results, isOwn) {
			return origin.Address + " in " + origin.Source
		}
	}
	return ""
}

func (p *adoptionPicker) markUsed(id nsg.ID, rules ...string) {
	for _, rule := range rules {
		for _, glob := range p.globs.In(id, nil).Matching(rule) {
			p.isUsed[glob] = true
		}
	}
}

func (p *adoptionPicker) note(g *GroupPlan, why, rule string) {
	p.markUsed(g.ID, rule)
	message := fmt.Sprintf("The rule %q of %s is not adopted, as it %s.", rule, g.ID.Name, why)
	p.findings = append(p.findings, rewrite.NotAdopted.New(message, "", rule))
}

// pointElsewhere adds a finding with the command to run for rules whose NSG this folder does not declare. The
// finding is a refusal if --adopt selected the rules, and the folder has other rules in that NSG.
func (p *adoptionPicker) pointElsewhere(id nsg.ID, rules []string, owner *Source, hasOtherRules bool) {
	p.markUsed(id, rules...)
	why := "no root module that was read declares that NSG"
	hint := "If another root module declares it, adopt them there. To declare the NSG with its rules, run:"
	command := p.withInputs("nsgtidy", "import", "--into", p.dir, "-g", id.ResourceGroup, "--nsg-name", id.Name)
	if owner != nil {
		why = owner.Path + " declares that NSG"
		hint = "To adopt them there, run:"
		if !owner.Rewritable {
			owner = &Source{Path: tfrun.FolderOf(owner.Path)}
		}
		command = p.withInputs(owner.MigrateCommand()...)
		for _, glob := range p.patterns {
			command = append(command, "--adopt", glob)
		}
	}
	const notAdopted = "These rules of %s are not adopted here, as %s: %s."
	message := fmt.Sprintf(notAdopted, id.Name, why, phrase.InQuotes(rules...))
	finding := rewrite.NotAdopted.New(message, hint, rules...)
	if hasOtherRules && p.Decisions == "" {
		finding = rewrite.CannotRewrite.Refusal(message, hint, rules...)
	}
	p.findings = append(p.findings, finding.WithCommand(command...))
}

// withInputs appends this run's --from and --decisions flags to a command line.
func (p *adoptionPicker) withInputs(words ...string) []string {
	for _, file := range p.NSGs.From {
		if !paths.IsFile(file) { // a pipe cannot be read again
			file = "FILE"
		}
		words = append(words, "--from", file)
	}
	if p.Decisions != "" {
		words = append(words, "--decisions", p.Decisions)
	}
	return words
}

// noteUnreadNSGs adds a finding that lists the NSGs in the folder's state whose live rules were not read.
func (p *adoptionPicker) noteUnreadNSGs() {
	isRead := map[nsg.ID]bool{}
	for _, g := range p.found.Groups {
		isRead[declared.NameKey(g.ID)] = true
	}
	var unread []string
	for _, g := range p.state.Groups {
		if !isRead[declared.NameKey(g.ID)] {
			unread = append(unread, g.ID.Name)
		}
	}
	if len(unread) > 0 {
		p.findings = append(p.findings, rewrite.NotAdopted.New(
			"The state has NSGs whose live rules were not read: "+phrase.List(unread)+".",
			"If they are live, add them to the export, or leave out --from."))
	}
}

func (p *adoptionPicker) noteUnusedGlobs() {
	for i, pattern := range p.patterns {
		if p.isUsed[&p.globs.All[i]] {
			continue
		}
		p.findings = append(p.findings, check.UnusedGlob.New(
			"No unmanaged rule of this folder's NSGs matches --adopt "+pattern+".",
			"If the names of inline rules cannot be evaluated, every rule in the state counts as declared: "+
				"apply the migration first, then adopt. If the rule is in an NSG that no root module declares, run:",
		).WithCommand(p.withInputs("nsgtidy", "import", "--into", p.dir, "--all")...))
	}
}
