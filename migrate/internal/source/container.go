package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// splitContainer returns a job for each blob of an azurerm:// address.
func (r *Reader) splitContainer(ctx context.Context, j job) []job {
	blobs, err := tfrun.ListContainer(ctx, j.Path, r.Options)
	if err != nil {
		j.Err = err
		return []job{j}
	}
	jobs := make([]job, len(blobs))
	for i := range blobs {
		jobs[i] = j
		jobs[i].blob = &blobs[i]
		jobs[i].OnlyProtects = j.OnlyProtects || blobs[i].IsOtherWorkspace && !r.AllWorkspaces
	}
	return jobs
}

// distinctRoots returns the opened folders of the jobs, one for each root.
func distinctRoots(jobs []job) (folders []*tfrun.Folder) {
	seen := map[string]bool{}
	for _, j := range jobs {
		if j.folder != nil && !seen[j.Path] {
			seen[j.Path] = true
			folders = append(folders, j.folder)
		}
	}
	return folders
}

func (r *Result) readBlob(ctx context.Context, blob *tfrun.Blob, rootsToPair []*tfrun.Folder) error {
	source, root, err := blob.Read(ctx, rootsToPair)
	if err != nil {
		return err
	}
	r.Source = *source
	r.pairedRoot = root
	if len(source.Groups)+len(source.Loose) == 0 {
		r.Skipped = "its state has no NSG and no rule"
	}
	return nil
}

// settleContainers finishes the results once every blob has been read. It counts the
// blobs that are no states, and drops the failure of a root whose state was in a container.
func settleContainers(results []Result) []Result {
	if !slices.ContainsFunc(results, func(r Result) bool { return r.job.blob != nil }) {
		return results
	}
	isPaired := map[string]bool{}
	for _, result := range results {
		if result.pairedRoot != nil {
			isPaired[result.pairedRoot.Dir()] = true
		}
	}
	var kept []Result
	var containers []job
	otherBlobs := map[string]int{}
	for _, result := range results {
		switch {
		case result.job.blob != nil && errors.Is(result.Unread, tfrun.ErrNotAState) && !result.job.namesItsBlob():
			if otherBlobs[result.job.Path] == 0 {
				containers = append(containers, job{Ref: result.job.Ref})
			}
			otherBlobs[result.job.Path]++
		case errors.Is(result.Unread, tfrun.ErrNoKey) && isPaired[result.Path]:
		default:
			kept = append(kept, result)
		}
	}
	demoteOlderCopies(kept)
	for _, container := range containers {
		var counted Result
		counted.Kind = "blob container"
		counted.Notes = []string{fmt.Sprintf("blobs that are not Terraform states: %d", otherBlobs[container.Path])}
		kept = append(kept, container.label(counted))
	}
	return kept
}

func (j job) namesItsBlob() bool { return j.blob.Address() == j.Path }

// demoteOlderCopies finds the states with one lineage and the same NSGs. The one with the
// highest serial counts, and the others only protect. Of equal ones, a root's own counts.
func demoteOlderCopies(results []Result) {
	type stateKey struct{ lineage, groups string }
	latest := map[stateKey]*Result{}
	for i := range results {
		candidate := &results[i]
		if candidate.Lineage == "" || candidate.OnlyProtects || len(candidate.Groups) == 0 {
			continue
		}
		var ids []nsg.ID
		for _, g := range candidate.Groups {
			ids = append(ids, g.ID.Key())
		}
		key := stateKey{candidate.Lineage, fmt.Sprint(ids)}
		older := latest[key]
		if older != nil && !candidate.isNewerThan(older) {
			older = candidate
		} else {
			latest[key] = candidate
		}
		if older != nil {
			older.OnlyProtects = true
			older.Notes = append(older.Notes, "it is an older copy of another state, so its rules are only kept from deletion")
		}
	}
}

func (r *Result) isNewerThan(other *Result) bool {
	if r.Serial == other.Serial {
		return !paths.IsBlobAddress(r.job.Path) && paths.IsBlobAddress(other.job.Path)
	}
	return r.Serial > other.Serial
}
