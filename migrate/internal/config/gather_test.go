package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
)

func enter(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// words gives the settings in short. A source in brackets only protects.
func words(s *Settings) (got []string) {
	for i, globs := range [][]policy.Glob{s.Policy.Keep, s.Policy.External, s.Policy.Legacy} {
		for _, g := range globs {
			got = append(got, []string{"keep=", "external=", "legacy="}[i]+strings.Join(append([]string{g.Pattern}, g.Sources...), "@"))
		}
	}
	for _, w := range s.Policy.Waivers {
		got = append(got, "waive="+w.Code)
	}
	for _, source := range s.Sources {
		if path := filepath.ToSlash(source.Path); source.OnlyProtects {
			got = append(got, "("+path+")")
		} else {
			got = append(got, path)
		}
	}
	return got
}

func TestWhichFileCountsForWhat(t *testing.T) {
	enter(t, map[string]string{
		".git":                    "gitdir: elsewhere",
		configName:                "legacy: top\nkeep: everywhere\nterraform: far\nwaive: {code: exposed, reason: r}",
		"far/" + configName:       "legacy: far\nkeep: far\nwaive: {code: shadowed, reason: r}",
		"here/" + configName:      "legacy: run",
		"here/shop/" + configName: "legacy: [own, {glob: named, groups: hub}]\nkeep: vpn\nexternal: bot\nterraform: ../hub",
		"here/hub/main.tf":        "",
		"here/shop/tfplan":        "",
		"here/tfplan":             "",
		"here/other.yaml":         "",
	})
	t.Chdir("here")
	for _, c := range []struct{ config, sources, want string }{
		{want: "keep=everywhere keep=far legacy=run waive=exposed (../far)"},
		{sources: "shop", want: "keep=vpn keep=everywhere keep=far external=bot legacy=run legacy=own@shop legacy=named waive=exposed shop hub (../far)"},
		{sources: "shop/tfplan", want: "keep=vpn keep=everywhere keep=far external=bot legacy=run waive=exposed shop/tfplan (hub) (../far)"},
		{sources: "shop/tfplan shop", want: "keep=vpn keep=everywhere keep=far external=bot legacy=run legacy=own@shop legacy=named waive=exposed shop/tfplan shop hub (../far)"},
		{sources: "../far", want: "keep=far keep=everywhere legacy=run legacy=far@../far waive=shadowed waive=exposed ../far"},
		{config: "shop/" + configName, want: "keep=vpn keep=everywhere keep=far external=bot legacy=own legacy=named waive=exposed hub (../far)"},
		{config: "other.yaml", sources: "tfplan -", want: "keep=everywhere keep=far waive=exposed tfplan - (../far)"},
	} {
		s, err := Load(t.Context(), SourceOptions{Config: c.config, Terraform: strings.Fields(c.sources)}, policy.Spec{})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(strings.Fields(c.want), words(s)); diff != "" {
			t.Errorf("%+v (-want +got):\n%s", c, diff)
		}
	}
}

func TestNamesThatResembleTheConfigurations(t *testing.T) {
	for want, names := range map[bool][]string{
		true: {
			".nsgtidy.yaml.txt", ".nsgtidy.yml.txt", ".nsgtidy.yaml.yaml", ".nsgtidy.yaml.rtf", ".nsgtidy.txt", ".nsgtidy",
			"nsgtidy.yaml", "nsgtidy.yml", "_nsgtidy.yaml", "nsgtidy.yaml.txt", ".NSGtidy.yaml", ".nsgtidy.yaml ",
			".nsg-tidy.yaml", ".nsgtidy.ymal",
		},
		false: {
			"nsgtidy", "nsgtidy.txt", "nsgtidy.json", ".nsgtidy.yaml~", ".nsgtidy.yaml.bak", ".nsgtidy.yaml.example",
			".nsgtidy.prod.yaml", ".nsgtidy.qa.yaml", "nsgs.yaml", "main.tf",
		},
	} {
		for _, name := range names {
			if resemblesConfigName(name) != want {
				t.Errorf("%q: want %v", name, want)
			}
		}
	}
}
