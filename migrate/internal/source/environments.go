package source

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// suggestEnvironments adds a draft of .nsgtidy.yaml to the error of the first root that lacks
// its backend's key. The draft covers all such roots, so that the user writes one file.
func suggestEnvironments(ctx context.Context, results []Result) {
	var first *Result
	var folders []*tfrun.Folder
	for i, result := range results {
		hasBetterHint := errors.Is(result.Unread, tfrun.ErrEmptyBackendFile) || result.job.Name != ""
		if !errors.Is(result.Unread, tfrun.ErrNoKey) || hasBetterHint {
			continue
		}
		if first == nil || result.job.mustBeRead() && !first.job.mustBeRead() {
			first = &results[i]
		}
		folders = append(folders, result.job.folder)
	}
	if first == nil {
		return
	}
	first.fail(&nsg.Error{
		Message: first.Unread.Error(),
		Hint: "run for a single root module with the --backend-config that `init` gets, or list the environments " +
			"in .nsgtidy.yaml in this folder. Check this draft, and fill in any ACCOUNT, CONTAINER and KEY:",
		Snippet: draftEnvironments(ctx, folders),
		Err:     first.Unread,
	})
}

// OtherEnvironments returns the root modules whose state was chosen by `terraform init`, so that they may have
// other environments. It also returns a draft .nsgtidy.yaml with the environments guessed from their files.
func (r *Inventory) OtherEnvironments(ctx context.Context) (roots []string, draft string) {
	var folders []*tfrun.Folder
	for _, result := range r.Results {
		folder := cmp.Or(result.pairedRoot, result.job.folder)
		if folder == nil || result.Unread != nil || result.OnlyProtects {
			continue
		}
		isChosenByHand := result.pairedRoot != nil && result.job.blob.IsOnlyBlob && folder.LacksBlobName()
		if isChosenByHand || folder.MayHaveOtherEnvironments() {
			folders = append(folders, folder)
		}
	}
	folders = distinctRoots(folders)
	return lists.Map(folders, func(folder *tfrun.Folder) string { return folder.Dir }), draftEnvironments(ctx, folders)
}

func draftEnvironments(ctx context.Context, folders []*tfrun.Folder) string {
	type entry struct {
		Path         string                       `yaml:"path"`
		Environments map[string]tfrun.Environment `yaml:"environments"`
	}
	var entries []entry
	for _, folder := range folders {
		environments := map[string]tfrun.Environment{}
		for _, guess := range folder.GuessEnvironments(ctx) {
			environments[guess.Name] = guess
		}
		entries = append(entries, entry{Path: filepath.ToSlash(folder.Dir), Environments: environments})
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(map[string][]entry{"terraform": entries}) // strings always encode
	return strings.TrimSpace(text.String())
}
