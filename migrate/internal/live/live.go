// Package live finds the NSGs that a [Selection] means, and reads them from Azure or
// from exports. Start at [Finder.Find].
package live

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Reader reads NSGs from Azure. It must be safe for concurrent use.
type Reader interface {
	Group(ctx context.Context, id nsg.ID) (nsg.Group, error)
	// Groups lists a subscription, or one resource group of it.
	Groups(ctx context.Context, subscription, resourceGroup string) ([]nsg.Group, error)
	// GraphGroups asks Azure Resource Graph. It has an error in unread for each subscription that it cannot read.
	GraphGroups(ctx context.Context, scope nsg.Scope) (groups []nsg.Group, unread []error, err error)
	AKSGroups(ctx context.Context, clusterID string) ([]nsg.Group, error)
	DefaultSubscription(ctx context.Context) (string, error)
}

// Finder reads the NSGs of one run.
type Finder struct {
	Selection Selection
	// ClusterNSG is the NSG that the files in Selection.ClusterDir name.
	ClusterNSG *nsg.ID
	// List, if set, takes the place of the Terraform sources in choosing the NSGs.
	List *List
	// Connect is called only if the NSGs come from Azure.
	Connect func(ctx context.Context) (Reader, error)
	// ReadExport and Stdin are used only for Selection.From.
	ReadExport func(r io.Reader, name string, options nsg.ExportOptions) ([]nsg.Group, error)
	Stdin      io.Reader
	// KeepRaw keeps the JSON of each exported rule, which adopting it needs.
	KeepRaw bool

	declared Declared
	reader   Reader
	found    Found

	readOnce  sync.Once
	exported  []nsg.Group
	exportErr error
}

// List holds NSGs that existed once. It is no error if some are gone.
type List struct {
	Description string
	IDs         []nsg.ID
}

// Declared is what the Terraform sources say about which NSGs exist.
type Declared struct {
	// All are the NSGs of every source that was asked for.
	All []nsg.ID
	// Chosen are the NSGs to read if the selection names none, and ChosenBy are their sources.
	Chosen   []nsg.ID
	ChosenBy []string
	// OnlyInCode are the NSGs that the code of those sources declares and no state has. They are
	// only looked for: one that is live is not the run's until it is applied or imported.
	OnlyInCode []nsg.ID
	// Unlocated are such NSGs whose ids are not known, so that they cannot be looked for.
	Unlocated []nsg.Origin
	// Err says why sources that were asked for could not be read.
	Err error
}

// Found holds the NSGs that were read, and what was not.
type Found struct {
	// Description says in words which NSGs were asked for.
	Description string
	Groups      []nsg.Group
	// Named is set if the user named each NSG, so that a source should declare it.
	Named bool
	// Unread holds single NSGs that could not be read, and Errors the failures that
	// affect many, such as a subscription's. The other NSGs are still worth a report.
	Unread []Unread
	Errors []error
	// NotInExport holds the declared NSGs that the exports lack.
	NotInExport []nsg.ID
	// Unlocated is [Declared.Unlocated], if the sources chose the NSGs to read from Azure.
	Unlocated []nsg.Origin
	// Beside holds the other NSGs in the resource groups of Groups, if a list happened to show them.
	Beside []nsg.ID
	// FromGraph is set if the NSGs come from Azure Resource Graph, whose data may lag.
	FromGraph bool
}

// Unread is an NSG that could not be read.
type Unread struct {
	ID  nsg.ID
	Err error
	// Named is set if the user named the NSG, so that it has to exist.
	Named bool
}

// Find reads the NSGs.
func (f *Finder) Find(ctx context.Context, declared Declared) (Found, error) {
	f.declared = declared
	f.found.Named = len(f.namedIDs()) > 0 || f.Selection.NamesCluster()
	var err error
	if len(f.Selection.From) > 0 {
		err = f.pickFromExports(ctx)
	} else {
		err = f.readFromAzure(ctx)
	}
	return f.found, err
}

// namedIDs returns the NSGs that the selection names outright. An id may lack the
// subscription and, with --from, the resource group.
func (f *Finder) namedIDs() []nsg.ID {
	s := f.Selection
	switch {
	case f.ClusterNSG != nil:
		return []nsg.ID{*f.ClusterNSG}
	case s.Name != "":
		return []nsg.ID{{ResourceGroup: s.ResourceGroup, Name: s.Name}}
	case s.Cluster != "" && s.ClusterID != "" && s.ResourceGroup != "":
		return []nsg.ID{{ResourceGroup: s.ResourceGroup, Name: s.clusterNSGName(s.ClusterID)}}
	}
	var ids []nsg.ID
	seen := map[nsg.ID]bool{}
	for _, text := range s.IDs {
		id, _ := nsg.ParseID(text) // Selection.Check has refused a bad one
		if !seen[id.Key()] {
			seen[id.Key()] = true
			ids = append(ids, id)
		}
	}
	return ids
}

func (f *Finder) describeNamed(ids ...nsg.ID) {
	switch {
	case f.ClusterNSG != nil || f.Selection.NamesCluster():
		f.found.Description = "Constellation cluster " + ids[0].Name
	case len(ids) == 1:
		f.found.Description = "NSG " + ids[0].Name
	default:
		f.found.Description = fmt.Sprintf("%d NSGs, by id", len(ids))
	}
}
