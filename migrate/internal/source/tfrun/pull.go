package tfrun

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// pull reads a workspace's state through Terraform or OpenTofu.
func (f *Folder) pull(ctx context.Context, workspace string, isEncrypted bool) (*loadedState, error) {
	t, err := f.toolIn(ctx, workspace, isEncrypted)
	if err != nil {
		return nil, err
	}
	s := newState(f.backend.kind + " backend")
	if !f.backend.isRemote() {
		s.kind = "local state"
	}
	err = s.finish(t.read(ctx, s, "state", "pull"))
	if errors.Is(err, terraform.ErrEmpty) {
		return nil, f.noState(workspace, "its backend holds none")
	}
	return s, err
}

// tool returns the program that reaches the folder's backend. Only OpenTofu reads an encrypted state.
func (f *Folder) tool(isEncrypted bool) (tool, error) {
	if f.opts.noPrograms {
		return tool{}, errNeedsProgram
	}
	if f.unit != nil {
		return f.unit.tool, nil
	}
	if !f.backend.mayPull {
		return tool{}, &nsg.Error{
			Message: "only Terraform or OpenTofu can read this state of " + f.dir +
				", and the folder is not initialised for it",
			Hint: "run `init` there with the same backend-config, or save the output of `state pull` and " +
				"name that file as the environment's state",
		}
	}
	binary := f.opts.Binary
	if isEncrypted {
		binary = programName(binary, f.dir, &tfconfig.Config{Encrypted: true})
	}
	t, err := findTool(binary, f.dir, f.config)
	// Only OpenTofu takes -var-file here, and only it lets encryption, a backend or a module's source use variables.
	isEncrypted = isEncrypted || f.config.Encrypted || os.Getenv("TF_ENCRYPTION") != ""
	hasComputedSource := func(call *tfconfig.Call) bool { return call.Source == "" }
	if isEncrypted || f.backend.usesVariables || slices.ContainsFunc(f.config.Missing, hasComputedSource) {
		for _, path := range f.opts.VarFiles {
			t.lastArgs = append(t.lastArgs, "-var-file="+paths.Absolute(path))
		}
	}
	return t, err
}

// toolIn returns the tool for a workspace, unless the backend lacks that workspace:
// most backends would create it, even for a pull.
func (f *Folder) toolIn(ctx context.Context, workspace string, isEncrypted bool) (tool, error) {
	t, err := f.tool(isEncrypted)
	if err != nil {
		return t, err
	}
	// Any other than the selected one comes from the backend's list.
	if workspace == f.Selected && workspace != DefaultWorkspace {
		// Where there is no list, the pull tells why.
		names, _ := t.workspaces(ctx)
		if len(names) > 0 && !slices.Contains(names, workspace) {
			return t, f.noState(workspace, "its backend has no such workspace")
		}
	}
	if workspace != f.Selected || f.opts.Name != "" || f.opts.Workspace != "" {
		return t.in(workspace), nil
	}
	return t, nil
}
