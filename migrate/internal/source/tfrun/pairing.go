package tfrun

import (
	"context"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// This file pairs state blobs with the root modules that wrote them, which a blob does not record. With the
// wrong module's HCL, inline rules would look undeclared. Many modules share an address such as
// azurerm_network_security_group.this, so the backend key, the NSG names and the other resources must match too.

// nsgNames maps the Terraform address of each NSG or rule resource, without instance keys, to the NSG names of
// its instances.
type nsgNames map[string][]string

// stateOutline wraps a StateSink, and records the addresses and NSG names that may identify the root module.
type stateOutline struct {
	terraform.StateSink
	// blocks holds the addresses of all its managed resources.
	blocks []string
	names  nsgNames
}

// AddBlock implements [terraform.StateSink].
func (o *stateOutline) AddBlock(address string) {
	o.blocks = append(o.blocks, address)
	o.StateSink.AddBlock(address)
}

// AddOtherBlock implements [terraform.OtherBlockSink].
func (o *stateOutline) AddOtherBlock(address string) { o.blocks = append(o.blocks, address) }

// AddObject implements [terraform.StateSink].
func (o *stateOutline) AddObject(object terraform.StateObject) error {
	address := tfconfig.StripKeys(object.Address)
	if object.Rule != nil {
		o.names[address] = append(o.names[address], object.Scope.Name)
	} else if object.Group != nil {
		o.names[address] = append(o.names[address], object.GroupID.Name)
	}
	return o.StateSink.AddObject(object)
}

// CandidateRoot is a root module whose state may be among a container's blobs.
type CandidateRoot struct {
	folder *Folder
	// names has a [tfconfig.Gap] (a wildcard) for each part of a name that may vary by environment.
	names nsgNames
}

// Candidate returns the folder as a [CandidateRoot]. It evaluates the NSG names without any environment's var-files.
func (f *Folder) Candidate(ctx context.Context) CandidateRoot {
	variables, _ := f.readVariables(nil) // [Blob.Read] reports the error if a blob is paired with f
	view := f.config.Evaluate(ctx, tfconfig.Run{Variables: variables}, nil).Supplied
	names := nsgNames{}
	for resource := range f.config.Resources() {
		argument := "name"
		switch resource.Kind() {
		case tfconfig.KindOther:
			continue
		case tfconfig.KindRule:
			argument = "network_security_group_name"
		}
		for _, instance := range slices.Concat(view.Instances(resource), view.SwitchedOff(resource)) {
			names[resource.Address()] = append(names[resource.Address()], instance.Text(argument))
		}
	}
	return CandidateRoot{folder: f, names: names}
}

// mayOwn reports whether the root may have written a blob with this state.
func (c CandidateRoot) mayOwn(blob Blob, state *stateOutline) bool {
	if key := c.folder.backend.keyInHCL; key != "" && key != blob.key() {
		return false
	}
	for address, names := range state.names {
		if !c.hasBlock(address) || !c.mayNameAny(address, names) {
			return false
		}
	}
	// The code may have dropped some resources since the last apply, but more than half must remain.
	return len(state.names) > 0 && 2*len(lists.Filter(state.blocks, c.hasBlock)) > len(state.blocks)
}

// hasBlock reports whether the HCL has an address, or calls a module that was not downloaded and may have it.
func (c CandidateRoot) hasBlock(address string) bool {
	config := c.folder.config
	mayHaveIt := func(call *tfconfig.Call) bool { return strings.HasPrefix(address, call.Address()+".") }
	return config.Resource(address) != nil || slices.ContainsFunc(config.Missing, mayHaveIt)
}

// mayNameAny reports whether the block at an address may have one of these NSG names. One is
// enough, since the code may have dropped an instance after the last apply.
func (c CandidateRoot) mayNameAny(address string, names []string) bool {
	for _, text := range c.names[address] {
		if slices.ContainsFunc(names, func(name string) bool { return tfconfig.FitsGaps(text, name) }) {
			return true
		}
	}
	return len(c.names[address]) == 0
}

// EnvironmentOf returns the --backend-config and --var-file values for reading the folder with a blob paired to
// it. A blob does not record its environment, so the var-files apply only if the run has no other state for
// them.
func (f *Folder) EnvironmentOf(blob Blob) (flags Environment) {
	if f.backend.kind != "azurerm" {
		return flags
	}
	if blob.IsOnlyBlob && f.opts.Name == "" && !f.backend.hasBlobs() {
		flags.VarFiles = f.opts.VarFiles
	}
	if blob.Workspace() == DefaultWorkspace {
		flags.BackendConfig = []string{
			"storage_account_name=" + blob.container.Account,
			"container_name=" + blob.container.Name,
			"key=" + blob.Name,
		}
	}
	return flags
}
