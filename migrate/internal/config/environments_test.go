package config

import (
	"errors"
	"os"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
)

func TestARunForOneEnvironmentLeavesSharedRootsAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	const file = "terraform:\n- hub\n- path: app\n  environments: {dev: {workspace: dev}, prod: {workspace: prod}}\n"
	err := errors.Join(os.Mkdir("hub", 0o700), os.Mkdir("app", 0o700), os.WriteFile(configName, []byte(file), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	dev := []string{"dev"}
	for _, c := range []struct {
		options    SourceOptions
		choosesHub bool
	}{
		{options: SourceOptions{}, choosesHub: true},
		{options: SourceOptions{Environments: dev}, choosesHub: false},
		{options: SourceOptions{Environments: dev, Terraform: []string{"app", "hub"}}, choosesHub: true},
	} {
		settings, err := Load(t.Context(), c.options, policy.Spec{})
		if err != nil {
			t.Fatal(err)
		}
		if settings.ChoosesNSGs("hub") != c.choosesHub || !settings.ChoosesNSGs("app") {
			t.Errorf("%+v: hub chooses NSGs: %t", c.options, settings.ChoosesNSGs("hub"))
		}
	}
}
