package migrate_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// oneState is a container whose only blob is prod.tfstate.
type oneState string

func (s oneState) StateBlobs(context.Context, nsg.StateContainer, string) ([]nsg.StateBlob, error) {
	return []nsg.StateBlob{{Name: "prod.tfstate", Size: int64(len(s))}}, nil
}

func (s oneState) OpenStateBlob(context.Context, nsg.StateContainer, nsg.StateBlob) (io.Reader, error) {
	return strings.NewReader(string(s)), nil
}

func TestLoadReadsAStateFromItsBlob(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	const web = "web 200 Allow 443"
	folder := tfSource{standalone: specs{web}, extra: `terraform {
		backend "azurerm" {
			storage_account_name = "acme"
			container_name       = "tfstate"
			key                  = "prod.tfstate"
		}
	}`}.folder(t)
	states := oneState(fileText(t, stateOf(folder)))
	noError(t, os.Remove(filepath.Join(folder, "terraform.tfstate")))

	live := parsedGroup(t, armGroup(demoID, specs{web, "old 302 Allow 82"}))
	for _, source := range []string{folder, "azurerm://acme/tfstate"} {
		declared, err := migrate.Load(t.Context(), []string{source}, migrate.LoadOptions{States: states})
		noError(t, err)
		same(t, source, statusLine(dryRun(t, "", declared, live).Groups[0]), "old:unmanaged managed=1")

		_, err = migrate.Load(t.Context(), []string{source}, migrate.LoadOptions{})
		same(t, source+" fails without States", err != nil, true)
	}
}
