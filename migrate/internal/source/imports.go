package source

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
)

// readImports returns the rules that a folder's HCL names, which a state beside it may
// lack: imports, and rules that are newer than the state. A folder that cannot be read
// is passed over: nobody asked for it, and the report already says that no HCL was seen.
func (r *Reader) readImports(ctx context.Context, dir string) (result Result, found bool) {
	if roots.IsUnit(dir) { // opening it would run the user's hooks
		return Result{}, false
	}
	folder, err := tfrun.OpenFolder(ctx, dir, r.Options)
	if err != nil {
		return Result{}, false
	}
	hcl, err := folder.ReadHCL(ctx, folder.Selected)
	if err != nil {
		return Result{}, false
	}
	claims := hcl.Loose
	for _, g := range hcl.Groups {
		for _, c := range g.Claims {
			claims = append(claims, declared.LooseClaim{Claim: c, Group: g.ID})
		}
	}
	result.Loose = slices.DeleteFunc(claims, func(c declared.LooseClaim) bool { return c.Name == "" })
	result.Kind = "the rules that its code names"
	result.Files = hcl.Files
	return job{Ref: Ref{Path: dir, OnlyProtects: true}}.label(result), len(result.Loose) > 0
}
