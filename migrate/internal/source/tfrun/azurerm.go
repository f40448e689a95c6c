package tfrun

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// readAzurerm reads a workspace's blob itself if it can, and else has a program pull the state.
func (f *Folder) readAzurerm(ctx context.Context, workspace string) (*loadedState, error) {
	s, directErr := f.readBlob(ctx, workspace)
	if directErr == nil || errors.Is(directErr, ErrNoState) { // a pull would create the missing state
		return s, directErr
	}
	isEncrypted := errors.Is(directErr, terraform.ErrEncrypted)
	s, err := f.pull(ctx, workspace, isEncrypted)
	switch {
	case err == nil && f.backend.hasBlobs():
		f.watchLease(s, f.backend.blobName(workspace), f.blobs)
	case err != nil && !isEncrypted:
		return nil, f.afterBothFailed(directErr, err)
	}
	return s, err
}

// afterBothFailed picks the error to show when neither the direct way nor a program got through.
func (f *Folder) afterBothFailed(directErr, toolErr error) error {
	switch {
	case errors.Is(toolErr, ErrNoState):
		return toolErr
	case !f.backend.isInitialised: // the program had to fail
		return directErr
	case f.opts.States == nil || errors.Is(directErr, ErrNoKey):
		return toolErr
	}
	message := directErr.Error() + "; then " + toolErr.Error()
	return &nsg.Error{Message: message, Hint: nsg.Hint(directErr), Err: directErr}
}

// listBlobs lists the blobs of all the folder's workspaces.
func (f *Folder) listBlobs(ctx context.Context) ([]Blob, error) {
	missing := f.backend.missingBlobSettings()
	if len(missing) == 0 {
		return listBlobs(ctx, f.opts, f.backend.container(), f.backend.settings["key"])
	}
	hint := "give --backend-config what `init` gets, or list the root's environments in .nsgtidy.yaml"
	if f.opts.Name != "" {
		hint = "add them to the environment's backend-config in .nsgtidy.yaml"
	}
	return nil, &nsg.Error{
		Message: fmt.Sprintf("the azurerm backend of %s lacks settings that `init` gives it: %s",
			f.dir, strings.Join(missing, ", ")),
		Hint: hint,
		Err:  ErrNoKey,
	}
}

// readBlob reads a workspace's state from the folder's azurerm backend.
func (f *Folder) readBlob(ctx context.Context, workspace string) (*loadedState, error) {
	blobs, err := f.blobs()
	if err != nil {
		return nil, err
	}
	name := f.backend.blobName(workspace)
	i := slices.IndexFunc(blobs, func(blob Blob) bool { return blob.Name == name })
	if i >= 0 && blobs[i].Size > 0 {
		s, _, err := blobs[i].readState(ctx)
		return s, err
	}
	container := f.backend.container()
	missing := &nsg.Error{
		Message: fmt.Sprintf("%s has no state: %s has no blob with the key %q", f.dir, container, name),
		Hint:    listHint,
		Command: listCommand(container),
		Err:     ErrNoBlob,
	}
	if workspaces := f.blobWorkspaces(blobs); len(workspaces) > 0 {
		missing.Hint = fmt.Sprintf("add --all-workspaces to read %s, or %s", strings.Join(workspaces, ", "), listHint)
	}
	return nil, missing
}

// blobWorkspaces returns the workspaces that have a state among the blobs.
func (f *Folder) blobWorkspaces(blobs []Blob) (workspaces []string) {
	key := f.backend.settings["key"]
	for _, blob := range blobs {
		name, isWorkspace := strings.CutPrefix(blob.Name, key+workspaceInfix)
		switch {
		case blob.Size == 0:
		case blob.Name == key:
			workspaces = append(workspaces, DefaultWorkspace)
		case isWorkspace && isWorkspaceName(name):
			workspaces = append(workspaces, name)
		}
	}
	return workspaces
}

// watchLease lets a state that a program has pulled see the lease of its blob. Without
// the right to list the container it cannot, and then gets a note.
func (f *Folder) watchLease(s *loadedState, name string, list func() ([]Blob, error)) {
	blobs, err := list()
	if i := slices.IndexFunc(blobs, func(blob Blob) bool { return blob.Name == name }); i >= 0 {
		s.watchBlob(blobs[i])
	} else if err != nil && f.opts.States != nil {
		s.notes = append(s.notes, leaseUnseen)
	}
}

const leaseUnseen = "the state was pulled and its lease could not be read, so a running apply would not be noticed; " +
	"the role Storage Blob Data Reader allows that"
