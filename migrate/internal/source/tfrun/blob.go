package tfrun

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// workspaceInfix separates the backend's key from the workspace in a blob's name: "prod.tfstateenv:dev".
const workspaceInfix = "env:"

// StateStore reads the blobs of the azurerm backend. It writes nothing, and takes no lease.
type StateStore interface {
	// StateBlobs lists the blobs whose names start with prefix.
	StateBlobs(ctx context.Context, in nsg.StateContainer, prefix string) ([]nsg.StateBlob, error)
	// OpenStateBlob reads a blob that StateBlobs has listed.
	OpenStateBlob(ctx context.Context, in nsg.StateContainer, blob nsg.StateBlob) (io.Reader, error)
}

// ErrNotAState is returned by [Blob.Read] for a blob that is not a Terraform state.
var ErrNotAState = errors.New("not a state")

var errOffline = errors.New("no connection to Azure")

// Blob is a blob that was listed in a storage container, and may hold a state.
type Blob struct {
	nsg.StateBlob
	// IsOtherWorkspace is set if the pattern of [ListContainer] matches the name only without its workspace suffix.
	IsOtherWorkspace bool
	// IsOnlyBlob is set by the caller if the run audits no other blob.
	IsOnlyBlob bool

	store     StateStore
	container nsg.StateContainer
}

// Address returns the blob's azurerm:// address.
func (b Blob) Address() string { return b.container.String() + "/" + b.Name }

// Workspace returns the workspace that the blob's name shows.
func (b Blob) Workspace() string {
	if _, workspace, found := strings.Cut(b.Name, workspaceInfix); found && isWorkspaceName(workspace) {
		return workspace
	}
	return DefaultWorkspace
}

// key returns the blob's name without its workspace.
func (b Blob) key() string {
	key, _, _ := strings.Cut(b.Name, workspaceInfix)
	return key
}

func parseBlobAddress(address string) (container nsg.StateContainer, pattern string, err error) {
	account, rest, _ := strings.Cut(strings.TrimPrefix(address, paths.BlobScheme), "/")
	name, pattern, _ := strings.Cut(rest, "/")
	if account == "" || name == "" || !doublestar.ValidatePattern(pattern) {
		return container, "", &nsg.Error{
			Message: address + " names no blob container",
			Hint:    "write azurerm://ACCOUNT/CONTAINER, or azurerm://ACCOUNT/CONTAINER/PATTERN for some of its blobs",
		}
	}
	return nsg.StateContainer{Account: account, Name: name, SASToken: os.Getenv("ARM_SAS_TOKEN")}, pattern, nil
}

func listBlobs(ctx context.Context, opts Options, container nsg.StateContainer, prefix string) ([]Blob, error) {
	if opts.States == nil {
		return nil, &nsg.Error{
			Message: "cannot read " + container.String() + ", since this run has no connection to Azure",
			Hint:    "pass a state file, or a folder in which `terraform init` has run",
			Err:     errOffline,
		}
	}
	store, err := opts.States()
	if err != nil {
		return nil, err
	}
	listed, err := store.StateBlobs(ctx, container, prefix)
	return lists.Map(listed, func(blob nsg.StateBlob) Blob {
		return Blob{StateBlob: blob, store: store, container: container}
	}), err
}

// ListContainer returns the blobs of an address such as azurerm://ACCOUNT/CONTAINER/PATTERN.
// A pattern that names a folder means all that is under it.
func ListContainer(ctx context.Context, address string, opts Options) ([]Blob, error) {
	container, pattern, err := parseBlobAddress(address)
	if err != nil {
		return nil, err
	}
	pattern = cmp.Or(strings.TrimSuffix(pattern, "/"), "**")
	literalStart := pattern[:strings.IndexAny(pattern+"*", `*?[{\`)]
	all, err := listBlobs(ctx, opts, container, literalStart)
	if err != nil {
		return nil, err
	}
	matches := func(name string) bool {
		return doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/**", name)
	}
	var blobs []Blob
	for _, blob := range all {
		blob.IsOtherWorkspace = !matches(blob.Name)
		if matches(blob.Name) || matches(blob.key()) {
			blobs = append(blobs, blob)
		}
	}
	if len(blobs) == 0 {
		return nil, &nsg.Error{Message: address + " matches no blob", Hint: listHint, Command: listCommand(container)}
	}
	return blobs, nil
}

const listHint = "check the key against the container's blobs:"

func listCommand(container nsg.StateContainer) string {
	// The names need no shell quoting, since the StateStore has validated them.
	return fmt.Sprintf("az storage blob list --auth-mode login --account-name %s -c %s -o table",
		container.Account, container.Name)
}

// hasChanged reports whether the blob is leased now, or has been written since it was listed.
func (b Blob) hasChanged(ctx context.Context) (bool, error) {
	listed, err := b.store.StateBlobs(ctx, b.container, b.Name)
	return b.Leased || !slices.Contains(listed, b.StateBlob), err
}

// stateStart matches the first keys of a state, to distinguish a damaged state from an unrelated blob.
var stateStart = regexp.MustCompile(`"(lineage|terraform_version|encrypted_data)"\s*:`)

func (b Blob) readState(ctx context.Context) (*loadedState, *stateOutline, error) {
	content, err := b.store.OpenStateBlob(ctx, b.container, b.StateBlob)
	if err != nil {
		return nil, nil, err
	}
	buffered := bufio.NewReader(content)
	start, _ := buffered.Peek(buffered.Size())
	looksLikeAState := stateStart.Match(start)

	state := newState("azurerm backend")
	state.watchBlob(b)
	contents := &stateOutline{StateSink: state, names: nsgNames{}}
	document, err := terraform.Decode(ctx, buffered, b.Address(), contents)
	isOther := err != nil && !looksLikeAState || err == nil && document.IsPlan()
	err = state.finish(document, err)
	if isOther {
		err = &nsg.Error{Message: err.Error(), Err: errors.Join(ErrNotAState, err)}
	}
	return state, contents, err
}

// Read reads the state in the blob. If exactly one of the root modules may have written it, the state is read
// with that module's HCL, and its folder is returned too.
func (b Blob) Read(ctx context.Context, roots []CandidateRoot) (source *claims.Source, root *Folder, err error) {
	state, contents, err := b.readState(ctx)
	if err != nil {
		return nil, nil, err
	}
	state.kind = "state blob"
	owners := lists.Filter(roots, func(root CandidateRoot) bool { return root.mayOwn(b, contents) })
	if len(owners) != 1 {
		source, err = state.source()
		return source, nil, err
	}
	root = owners[0].folder
	hasVarFiles := len(root.EnvironmentOf(b).VarFiles) > 0
	if !hasVarFiles && len(root.opts.VarFiles) > 0 && root.opts.Name == "" && !b.IsOtherWorkspace {
		state.notes = append(state.notes, "--var-file was not used, since it may be meant for another state; "+
			"name this blob alone, or list the environments in .nsgtidy.yaml")
	}
	source, err = root.evaluate(ctx, state, b.Workspace(), hasVarFiles)
	return source, root, err
}
