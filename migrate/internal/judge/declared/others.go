package declared

import "slices"

// Doubt is another root module of the repository that may have a rule in an NSG,
// under a name that is not known.
type Doubt struct {
	Root, Why string
	// IsVarFile is set if Root is a var-file, with which another environment may be applied.
	IsVarFile bool
}

// doubtOtherRoots turns the other roots' rules of unknown name into doubts. They are
// no sign that this run's own code waits for an apply.
func (o *Ownership) doubtOtherRoots() {
	isNameless := func(c Claim) bool { return c.OtherRoot != "" && c.Name == "" }
	if !slices.ContainsFunc(o.Claims, isNameless) {
		return
	}
	for _, c := range o.Claims {
		if isNameless(c) && !slices.ContainsFunc(o.Doubts, func(d Doubt) bool { return d.Root == c.OtherRoot }) {
			why := "the name of the rule in its " + c.Origin.Address + " is not known"
			o.Doubts = append(slices.Clip(o.Doubts), Doubt{Root: c.OtherRoot, Why: why})
		}
	}
	o.Claims = slices.DeleteFunc(slices.Clone(o.Claims), isNameless)
}
