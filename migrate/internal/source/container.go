package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// distinctRoots keeps one [tfrun.Folder] for each root module, which is opened once for each of its environments.
func distinctRoots(folders []*tfrun.Folder) []*tfrun.Folder {
	byRoot := lists.Partition(lists.Without(folders, nil), func(folder *tfrun.Folder) string { return folder.Dir })
	return lists.Map(byRoot, func(same []*tfrun.Folder) *tfrun.Folder { return same[0] })
}

// rootsToPair returns the roots whose HCL may belong to a container's blobs.
func rootsToPair(ctx context.Context, jobs []*job) []tfrun.CandidateRoot {
	if !slices.ContainsFunc(jobs, func(j *job) bool { return j.blob != nil }) {
		return nil
	}
	folders := distinctRoots(lists.Map(jobs, func(j *job) *tfrun.Folder { return j.folder }))
	return lists.Map(folders, func(folder *tfrun.Folder) tfrun.CandidateRoot { return folder.Candidate(ctx) })
}

func (r *Result) readBlob(ctx context.Context, roots []tfrun.CandidateRoot) error {
	source, root, err := r.job.blob.Read(ctx, roots)
	if err != nil {
		return err
	}
	r.Source = *source
	r.pairedRoot = root
	if len(source.Groups)+len(source.Loose) == 0 {
		r.skip("its state has no NSG and no rule")
	} else if r.job.isUnaskedWorkspace {
		r.UnaskedWorkspaces = []string{r.job.blob.Workspace()}
	}
	return nil
}

// settleContainers finishes the results once every blob has been read. It replaces the blobs that are
// not states with one note, and drops the "no key" error of a root whose state was found in a container.
func settleContainers(results []Result) []Result {
	isPaired := map[string]bool{}
	for _, result := range results {
		if result.pairedRoot != nil {
			isPaired[result.pairedRoot.Dir] = true
		}
	}
	var kept, otherBlobs []Result
	for _, result := range results {
		switch {
		case result.job.isOneBlobOfMany() && errors.Is(result.Unread, tfrun.ErrNotAState):
			otherBlobs = append(otherBlobs, result)
		case errors.Is(result.Unread, tfrun.ErrNoKey) && isPaired[result.Path]:
		default:
			kept = append(kept, result)
		}
	}
	if slices.ContainsFunc(results, func(r Result) bool { return r.job.blob != nil }) {
		demoteOlderCopies(kept)
	}
	for _, inContainer := range lists.Partition(otherBlobs, func(r Result) string { return r.job.Path }) {
		counted := Result{job: &job{Ref: inContainer[0].job.Ref}}
		counted.Kind = "blob container"
		counted.Notes = []string{fmt.Sprintf("blobs that are not Terraform states: %d", len(inContainer))}
		kept = append(kept, counted.labelled())
	}
	return kept
}

// demoteOlderCopies finds states with the same lineage and the same NSGs, and marks all but the one with the
// highest serial as OnlyProtects. If the serials are equal, a root module's own state wins.
func demoteOlderCopies(results []Result) {
	var states []*Result
	for i, result := range results {
		if result.Lineage != "" && !result.OnlyProtects && len(result.Groups) > 0 {
			states = append(states, &results[i])
		}
	}
	identity := func(r *Result) string {
		return fmt.Sprint(r.Lineage, lists.Map(r.Groups, func(g declared.GroupClaims) nsg.ID { return g.ID.Key() }))
	}
	for _, copies := range lists.Partition(states, identity) {
		slices.SortStableFunc(copies, func(a, b *Result) int {
			return cmp.Or(cmp.Compare(b.Serial, a.Serial), a.job.rank()-b.job.rank())
		})
		for _, older := range copies[1:] {
			older.OnlyProtects = true
			if older.Serial == copies[0].Serial {
				older.Notes = append(older.Notes, "it is a copy of "+copies[0].Name)
				continue
			}
			older.Notes = append(older.Notes, "it is an older copy of another state")
			for _, group := range older.Groups {
				for i, claim := range group.Claims {
					if claim.Kind.Declares() { // it still protects the rule, but no longer calls it managed
						group.Claims[i].Kind = declared.Mirrored
					}
				}
			}
		}
	}
}
