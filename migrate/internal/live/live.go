// Package live finds the NSGs that match a [Selection], and reads them from Azure or from exports. Start at
// [Finder.Find].
package live

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Reader reads NSGs from Azure. It must be safe for concurrent use.
type Reader interface {
	Group(ctx context.Context, id nsg.ID) (nsg.Group, error)
	// Groups lists the NSGs of a subscription, or of one resource group in it.
	Groups(ctx context.Context, subscription, resourceGroup string) ([]nsg.Group, error)
	// GraphGroups queries Azure Resource Graph. The unread result has an error for each unreadable subscription.
	GraphGroups(ctx context.Context, scope nsg.Scope) (groups []nsg.Group, unread []error, err error)
	AKSGroups(ctx context.Context, clusterID string) ([]nsg.Group, error)
	DefaultSubscription(ctx context.Context) (string, error)
}

// Finder reads the NSGs of one run.
type Finder struct {
	Selection
	// ClusterNSG is the NSG that the files in Selection.ClusterDir name.
	ClusterNSG *nsg.ID
	// List, if set, chooses the NSGs in place of the Terraform sources.
	List *ListedNSGs
	// Connect is called only if the NSGs come from Azure.
	Connect func(ctx context.Context) (Reader, error)
	// ReadExport and Stdin are used only for Selection.From.
	ReadExport func(r io.Reader, name string, options nsg.ExportOptions) ([]nsg.Group, error)
	Stdin      io.Reader
	// KeepRaw keeps the JSON of each exported rule, which migrate and import need.
	KeepRaw bool

	declared Declared
	reader   Reader
	found    Found

	readOnce  sync.Once
	exported  []nsg.Group
	exportErr error
}

// ListedNSGs holds NSGs that existed once, such as a decision sheet's. It is no error if some are gone.
type ListedNSGs struct {
	Description string
	IDs         []nsg.ID
	// Mentioned has the NSG of every row of the sheet. A scope without any of them is probably mistyped.
	Mentioned []nsg.ID
}

// Declared lists the NSGs that the Terraform sources declare.
type Declared struct {
	// All are the NSGs of every source that the user asked for.
	All []nsg.ID
	// Chosen are the NSGs to read if the selection names none, and ChosenBy are their sources.
	Chosen   []nsg.ID
	ChosenBy []string
	// OnlyInCode are the NSGs that the code of ChosenBy declares and no state has. They are reported if Azure lacks
	// them too. One that exists in Azure is left out of the run until it is applied or imported.
	OnlyInCode []nsg.ID
	// Unlocated is like OnlyInCode, for NSGs whose ids cannot be evaluated.
	Unlocated []nsg.Origin
	// Err says why sources that the user asked for could not be read.
	Err error
}

// Found holds the NSGs that were read, and says what was not read.
type Found struct {
	// Description describes the selected NSGs, as in "all NSGs in subscription X".
	Description string
	Groups      []nsg.Group
	// Named is set if the user named each NSG, which must then exist and be declared.
	Named bool
	// Unread holds single NSGs that could not be read, and Errors the failures that
	// affect many, such as a subscription's. The other NSGs are still worth a report.
	Unread []Unread
	Errors []error
	// NotInExport holds the declared NSGs that the exports lack.
	NotInExport []nsg.ID
	// Unlocated is [Declared.Unlocated], if the sources chose the NSGs to read from Azure.
	Unlocated []nsg.Origin
	// Beside holds the other NSGs in the resource groups of Groups, if Azure happened to list them.
	Beside []nsg.ID
	// FromGraph is set if the NSGs come from Azure Resource Graph, whose data may lag.
	FromGraph bool
}

// Unread is an NSG that could not be read.
type Unread struct {
	ID  nsg.ID
	Err error
}

// Find reads the NSGs.
func (f *Finder) Find(ctx context.Context, declared Declared) (Found, error) {
	f.declared = declared
	named := f.namedIDs()
	f.found.Named = len(named) > 0 || f.NamesCluster()
	switch {
	case len(named) > 1:
		f.found.Description = fmt.Sprintf("%d NSGs, by id", len(named))
	case len(named) == 1 && (f.ClusterNSG != nil || f.NamesCluster()):
		f.found.Description = "Constellation cluster " + named[0].Name
	case len(named) == 1:
		f.found.Description = "NSG " + named[0].Name
	}
	read := f.readFromAzure
	if len(f.From) > 0 {
		read = f.pickFromExports
	}
	err := read(ctx, named)
	return f.found, err
}

// namedIDs returns the NSGs that the selection names explicitly. An id may lack the subscription and, with
// --from, the resource group.
func (f *Finder) namedIDs() []nsg.ID {
	switch {
	case f.ClusterNSG != nil:
		return []nsg.ID{*f.ClusterNSG}
	case f.Name != "":
		return []nsg.ID{{ResourceGroup: f.ResourceGroup, Name: f.Name}}
	case f.Cluster != "" && f.ClusterID != "" && f.ResourceGroup != "":
		return []nsg.ID{{ResourceGroup: f.ResourceGroup, Name: f.clusterNSGName(f.ClusterID)}}
	}
	ids := lists.Map(f.IDs, func(text string) nsg.ID {
		id, _ := nsg.ParseID(text) // Selection.Check has refused a bad id
		return id
	})
	return lists.UniqueBy(ids, nsg.ID.Key)
}
