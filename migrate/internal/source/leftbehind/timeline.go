package leftbehind

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/git"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// The bounds on the work for one root. They count commits and not time, so the same
// history always gives the same answer.
const (
	maxCommits = 50_000
	// maxSample limits the commits that are evaluated for every rule. From a longer history, this many evenly spaced
	// commits are taken, and up to this many more that add or remove a rule's name.
	maxSample = 150
	// maxVersions limits the commits that are evaluated in total, including those for bisection.
	maxVersions        = 1_000
	maxUpstreamCommits = 20
	maxFolderMoves     = 10
)

// codeLanguages are the file extensions of a module's HCL and its var-files.
var codeLanguages = []string{".tf", ".tofu", ".tfvars"}

// timeline holds the ancestors of HEAD that changed a root module's code. A commit
// is known by its index in commits, where children come before their parents.
type timeline struct {
	ctx        context.Context
	repository *git.Repository
	root       Root
	// ruleKeys holds the [nsg.Rule.Key] of each rule that is looked for.
	ruleKeys map[string]bool
	// rootDirs holds the root module's folder, and then its earlier folders, newest first.
	rootDirs []string
	// unclearMove is a commit that moved the root, and does not show from which folder. It is usually "".
	unclearMove string
	// globs match the files that the versions read so far have used.
	globs []string

	commits []git.Commit
	indexOf map[string]int
	// sample holds the indexes of the commits to search for a rule, newest first. See [maxSample].
	sample []int

	today    *version
	versions map[string]*version // by commit
	// upstreamVersions and defaultBranchVersion read other branches at their first call.
	upstreamVersions     func() []*version
	defaultBranchVersion func() *version
	// released holds the addresses that a removed block, in any version read, left live and unmanaged.
	released []string
	// previous keeps the last commit's parsed files from being garbage collected, so the next commit reuses them.
	previous *tfconfig.Config
}

func newTimeline(ctx context.Context, repository *git.Repository, root Root, nsgs []NSG) (*timeline, error) {
	dir, _ := repository.Path(root.CodeDir)
	t := &timeline{
		ctx: ctx, repository: repository, root: root, rootDirs: []string{dir},
		ruleKeys: map[string]bool{}, versions: map[string]*version{},
	}
	for _, target := range nsgs {
		for _, rule := range target.Undeclared {
			t.ruleKeys[rule.Key()] = true
		}
	}
	t.upstreamVersions = sync.OnceValue(t.readUpstream)
	t.defaultBranchVersion = sync.OnceValue(t.readDefaultBranch)
	t.globs = codeIn(dir)
	t.today = t.evaluate(ctx, root.Config, root.Run.Variables)
	for _, file := range slices.Concat(root.Config.Paths(), root.Run.Variables.Paths) {
		if name, inside := repository.Path(file); inside {
			t.watch(name)
		}
	}
	return t, t.findEarlierFolders()
}

// watch adds a file to globs, so that its commits are listed. For HCL or a var-file, it adds all code in the folder.
func (t *timeline) watch(file string) {
	globs := []string{git.Glob(file, "")}
	if slices.Contains(codeLanguages, tfconfig.Language(file)) {
		globs = codeIn(path.Dir(file))
	}
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if paths.Exists(filepath.Join(t.repository.Top, dir, ".git")) {
			globs = []string{git.Glob(dir, "")} // a submodule: this repository records only its commit
		}
	}
	t.globs = append(t.globs, lists.Without(globs, t.globs...)...)
}

// codeIn returns the globs for a folder's code, in HCL and JSON syntax.
func codeIn(dir string) (globs []string) {
	for _, language := range codeLanguages {
		globs = append(globs, git.Glob(dir, "*"+language), git.Glob(dir, "*"+language+".json"))
	}
	return globs
}

// findEarlierFolders follows the root back through the commits that moved it. A copy
// is not followed, since it is another root with a state of its own.
func (t *timeline) findEarlierFolders() error {
	for revision := "HEAD"; len(t.rootDirs) <= maxFolderMoves; {
		dir := t.rootDirs[len(t.rootDirs)-1]
		commits, err := t.repository.Log(revision, codeIn(dir), maxCommits)
		if err != nil || len(commits) == 0 {
			return err
		}
		creation := commits[len(commits)-1].Hash
		// This fails in a partial clone, which cannot compare the files.
		renames, _ := t.repository.Renames(creation, []string{"**/*.tf", "**/*.tofu", "**/*.tfvars"})
		moved := lists.Filter(renames, func(r git.Rename) bool { return path.Dir(r.To) == dir })
		isCode := func(r git.Rename) bool { return path.Ext(r.To) != ".tfvars" }
		if !slices.ContainsFunc(moved, isCode) {
			return nil
		}
		moved = slices.DeleteFunc(moved, func(r git.Rename) bool { return r.IsGuess })
		if slices.ContainsFunc(moved, isCode) { // var-files count only if the code does not settle it
			moved = lists.Filter(moved, isCode)
		}
		oldDirs := lists.Unique(lists.Map(moved, func(r git.Rename) string { return path.Dir(r.From) }))
		if len(oldDirs) != 1 {
			t.unclearMove = creation
			return nil
		}
		t.rootDirs = append(t.rootDirs, oldDirs[0])
		t.watch(moved[0].From)
		revision = creation + "^"
	}
	return nil
}

// listCommits lists the commits to the watched files, and picks the sample.
func (t *timeline) listCommits() (err error) {
	t.commits, err = t.repository.Log("HEAD", t.globs, maxCommits)
	if err != nil {
		return err
	}
	t.indexOf = make(map[string]int, len(t.commits))
	for i, commit := range t.commits {
		t.indexOf[commit.Hash] = i
	}
	t.sample = nil
	count := min(len(t.commits), maxSample)
	for i := range count {
		t.sample = append(t.sample, i*(len(t.commits)-1)/max(count-1, 1))
	}
	if count < len(t.commits) {
		// A short-lived rule may fall between the sampled commits. Its name is usually a literal, so also sample the
		// commits that add or remove the name.
		names := slices.Sorted(maps.Keys(t.ruleKeys))
		mentions, _ := t.repository.Mentioning(t.commits, names, t.globs) // gap reports the partial search
		for _, hash := range mentions[:min(len(mentions), maxSample)] {
			t.sample = append(t.sample, t.indexOf[hash])
		}
		slices.Sort(t.sample)
		t.sample = slices.Compact(t.sample)
	}
	return nil
}

func (t *timeline) parentsOf(index int) []int {
	var parents []int
	for _, hash := range t.commits[index].Parents {
		if parent, listed := t.indexOf[hash]; listed {
			parents = append(parents, parent)
		}
	}
	return parents
}

// lineToHead returns a chain of commits: the given one, one of its children, and so on up to the newest.
func (t *timeline) lineToHead(index int) []int {
	line := []int{index}
	for child := index - 1; child >= 0; child-- {
		if slices.Contains(t.parentsOf(child), line[len(line)-1]) {
			line = append(line, child)
		}
	}
	return line
}

// firstParentLine returns a commit, its first parent, and so on.
func (t *timeline) firstParentLine(index, limit int) []int {
	line := []int{index}
	for parents := t.parentsOf(index); len(parents) > 0 && len(line) < limit; parents = t.parentsOf(parents[0]) {
		line = append(line, parents[0])
	}
	return line
}

// defaultBranches may name the default branch. Only git clone sets origin/HEAD, and pipelines use git fetch.
var defaultBranches = []string{"origin/HEAD", "origin/main", "origin/master"}

// readUpstream returns the code of the upstream branch's commits that HEAD lacks. A pipeline's checkout often has
// no upstream branch, so it falls back on the default branch.
func (t *timeline) readUpstream() []*version {
	ahead := t.aheadOfHead(append([]string{"@{upstream}"}, defaultBranches...))
	tip, _ := t.repository.Log(ahead, nil, 1)
	changes, _ := t.repository.Log(ahead, t.globs, maxUpstreamCommits)
	return lists.Map(slices.Concat(tip, changes), func(commit git.Commit) *version { return t.read(commit.Hash) })
}

// readDefaultBranch returns the code at the tip of the default branch. It is empty if HEAD has that commit.
func (t *timeline) readDefaultBranch() *version {
	if tip, _ := t.repository.Log(t.aheadOfHead(defaultBranches), nil, 1); len(tip) > 0 {
		return t.read(tip[0].Hash)
	}
	return &version{}
}

// aheadOfHead returns the range of the commits that HEAD lacks, on the first of the branches that exists.
func (t *timeline) aheadOfHead(branches []string) string {
	if i := slices.IndexFunc(branches, t.repository.Has); i >= 0 {
		return "HEAD.." + branches[i]
	}
	return "HEAD..HEAD"
}

// gap returns the reason why the search may have missed a rule of the NSG, or nil if the search was complete.
func (t *timeline) gap(target *NSG) *nsg.Error {
	block := t.root.Config.Resource(target.Address)
	switch {
	case block != nil && block.Module.Installed:
		return &nsg.Error{Message: block.Module.Address + " is a downloaded module, whose history is not here"}
	case t.repository.Shallow:
		return &nsg.Error{
			Message: "the clone is shallow",
			Hint:    "Fetch the history with git fetch --unshallow (in a pipeline, set the fetch depth to 0)",
		}
	case len(t.commits) == 0:
		return &nsg.Error{Message: "no commit has the code in " + t.root.CodeDir}
	case t.unclearMove != "":
		const format = "commit %.7s moved the code, and Git cannot tell from where"
		return &nsg.Error{Message: fmt.Sprintf(format, t.unclearMove)}
	case block != nil && !t.variablesDescribe(target):
		hint := "Pass the apply's variables with --var-file"
		if t.root.Run.Complete {
			hint = "Check that the variable file is the one that this state was applied with"
		}
		return &nsg.Error{Message: "with the variables of this run, the code gives the NSG another name", Hint: hint}
	}
	for _, index := range t.sample {
		commit := t.commits[index]
		if v := t.versions[commit.Hash]; v != nil && v.err != nil {
			return &nsg.Error{Message: fmt.Sprintf("commit %.7s cannot be read (%v)", commit.Hash, v.err)}
		}
	}
	if len(t.sample) < len(t.commits) {
		return &nsg.Error{Message: fmt.Sprintf("only %d of the code's %d commits were searched",
			len(t.sample), len(t.commits))}
	}
	return nil
}

// variablesDescribe reports whether the NSG's block, evaluated with this run's variables, may match the live NSG.
func (t *timeline) variablesDescribe(target *NSG) bool {
	instance, found := t.root.Config.Evaluate(t.ctx, t.root.Run, nil).Defaulted.Instance(target.Address)
	return found && declared.Fits(terraform.GroupFromHCL(instance), target.ID)
}
