package tfrun

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// loadedState is a state that has been read. A root module's HCL may be added to it later.
type loadedState struct {
	*claims.Collector
	// kind says where the state came from, such as "local state".
	kind  string
	notes []string
}

func newState(kind string) *loadedState {
	return &loadedState{Collector: claims.NewCollector(), kind: kind}
}

// finish takes the results of decoding into s, and records the lineage and serial. It fails for a Terraform plan.
func (s *loadedState) finish(document *terraform.Document, err error) error {
	if err != nil {
		return err
	}
	if document.IsPlan() {
		return &nsg.Error{
			Message: "the folder's state has been overwritten by a plan",
			Hint:    "put the state back, or pass the plan itself",
		}
	}
	s.Draft.Lineage = document.Lineage
	s.Draft.Serial = document.Serial
	return nil
}

// watchFile records the state's file and whether it is locked, and sets ApplyStarted to detect a later apply.
func (s *loadedState) watchFile(path string) {
	// Terraform keeps this file next to a local state while it holds the lock.
	lockInfo := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock.info")
	isLocked := func() bool {
		_, err := os.Lstat(lockInfo)
		return err == nil
	}
	s.Draft.Owner = paths.Real(path)
	s.Draft.Files = []string{path}
	s.Draft.Locked = isLocked()
	before, err := os.Stat(path)
	if err != nil || !before.Mode().IsRegular() {
		return
	}
	s.Draft.ApplyStarted = func(context.Context) (bool, error) {
		now, err := os.Stat(path)
		isUnchanged := err == nil && now.ModTime().Equal(before.ModTime())
		return isLocked() || !isUnchanged, nil
	}
}

// watchBlob is watchFile for a blob, whose lease is Terraform's lock.
func (s *loadedState) watchBlob(blob Blob) {
	s.Draft.Owner = blob.Address()
	s.Draft.Locked = blob.Leased
	s.Draft.ApplyStarted = blob.hasChanged
}

const leaseUnseen = "the state was pulled and its lease could not be read, so a running apply would not be noticed; " +
	"the role Storage Blob Data Reader allows that"

// watchLease is watchBlob for a state read with `state pull`. If listing the container failed, it adds a note.
func (s *loadedState) watchLease(name string, blobs []Blob, listErr error) {
	if i := slices.IndexFunc(blobs, func(blob Blob) bool { return blob.Name == name }); i >= 0 {
		s.watchBlob(blobs[i])
	} else if listErr != nil && !errors.Is(listErr, errOffline) {
		s.notes = append(s.notes, leaseUnseen)
	}
}

// source returns what the state declares, with any HCL that has been added.
func (s *loadedState) source() (*claims.Source, error) {
	source, err := s.Source(s.kind)
	if err != nil {
		return nil, err
	}
	source.Notes = append(source.Notes, s.notes...)
	return source, nil
}
